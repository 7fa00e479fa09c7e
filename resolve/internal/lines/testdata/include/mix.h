struct state { unsigned long low, high; };

static inline unsigned long rotate(unsigned long x, int by) {
	return x << by | x >> (64 - by);
}

static inline unsigned long mix(struct state *s, unsigned long x) {
	s->low = rotate(s->low ^ x, 13) * 0x9e3779b97f4a7c15;
	s->high += rotate(s->low, 7);
	return s->high;
}

unsigned long digest(const char *text);
