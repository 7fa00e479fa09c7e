// Copies the control frames of the sampled thread's present fiber.
#include "walker.h"

#define TAG 0x79627572ull // "ruby"

// What the daemon needs to place the frames. Each walk carries it, since a forked child may exit before it is probed.
struct interpreter {
	u64 text_start, text_end, loop;
};

// layout.go writes this. What a version has no use for is 0.
struct config {
	struct interpreter interpreter;
	u64 context_below; // how far under the thread pointer ruby_current_ec is; negative on arm64
	u64 symbols;       // the address of ruby_global_symbols.ids
	u64 shapes;
	u64 path_serial, attached_serial; // of the hidden instance variables of a class
	u16 release, frame_bytes;
	u16 body_instructions, body_local;
	u16 class_path, class_attached, singleton_flag;
};

enum { RUBY_3_1 = 31 };

// walk.go reads these.
enum {
	ENTRY_INTERPRETER = ENTRY_OWN,
	ENTRY_CONTEXT,
	ENTRY_FRAME,
	ENTRY_FUNCTION, // begins a description, of which the next five are the parts
	ENTRY_LABEL,
	ENTRY_BASE_LABEL,
	ENTRY_PATH,
	ENTRY_CLASS,
	ENTRY_SINGLETON_OF,
	ENTRY_LITERAL, // in place of one of those, for a text that the daemon is to read
	ENTRY_DESCRIBED,
};

struct frame_entry {
	u64 id;       // 0 if the frame could not be read
	u64 position; // the line, or a C method's function
	u64 flags;
};
enum { FRAME_FINISH = 1, FRAME_C = 2, FRAME_CORRUPT = 4 };

// The rest of Ruby's layout, which is the same in all its versions that we read. Structures have only their first members.
enum { T_CLASS = 2, T_MODULE = 3, T_STRING = 5, T_ARRAY = 7, T_IMEMO = 0x1a, T_ICLASS = 0x1c, T_MOVED = 0x1e, T_MASK = 0x1f };
enum { IMEMO_SVAR = 0x2000 | T_IMEMO, IMEMO_MENT = 0x6000 | T_IMEMO, IMEMO_ISEQ = 0x7000 | T_IMEMO, IMEMO_MASK = 0xf000 | T_MASK };
enum { STRING_ON_HEAP = 1 << 13, STRING_LITERAL = 1 << 30, ARRAY_EMBEDDED = 1 << 13 };
enum {
	MAGIC_METHOD = 0x11110001, MAGIC_BLOCK = 0x22220001, MAGIC_CLASS = 0x33330001, MAGIC_TOP = 0x44440001,
	MAGIC_CFUNC = 0x55550001, MAGIC_IFUNC = 0x66660001, MAGIC_EVAL = 0x77770001, MAGIC_RESCUE = 0x78880001,
	MAGIC_DUMMY = 0x79990001, MAGIC_MASK = 0x7fff0001,
	ENV_LOCAL = 0x2, ENV_FINISH = 0x20,
};
enum { BODY_BYTES = 184 };

struct execution_context {
	u64 stack, stack_words, frame, tag;
};

struct control_frame {
	u64 pc, sp, iseq, self, ep;
};

// What ends at a frame's ep.
struct environment {
	u64 method, previous, flags;
};

union object {
	u64 words[5];
	struct { u64 flags, klass; };
	struct { u64 flags, unused, destination; } moved;
	struct { u64 flags, method; } svar;
	struct { u64 flags, defined_class, definition; } method;
	struct { u64 flags, wrapper, body; } iseq;
};

struct method_definition {
	u64 type, code, unused[2], name, serial; // code is an iseq or a C function
};

union body {
	u8 bytes[BODY_BYTES];
	struct {
		u32 type, size;
		u64 encoded, parameters[6];
		u64 path, base_label, label;
		u64 span[3]; // from the first line on
	};
};

struct instruction_table {
	u64 entries, positions;
	u32 count;
	u64 ranks;
};

enum { HASHED_WORDS = 16, MAX_TEXT_BYTES = 4096, MAX_NESTING = 256, MAX_VARIABLES = 256, FRAMES_BYTES = 384 };

// MAX_STEPS bounds the loops within all frames of a walk together, since it runs with interrupts off.
enum { MAX_STEPS = 4 * MAX_FRAMES };

struct text {
	u64 address, bytes;
};

// Reads are most of a walk's time. This saves those of an iseq and its lines, for a place in a method that was seen before.
// check mixes the place with the rest, so a slot that two CPUs are writing is only a miss.
struct place {
	u64 check, id, line;
};

enum { PLACE_SLOTS = 1 << 14 };

struct {
	NUMBER(type, MAP_ARRAY);
	NUMBER(max_entries, PLACE_SLOTS);
	TYPE(key, u32);
	TYPE(value, struct place);
} places SECTION(".maps");

struct state {
	u64 frame, end, whole, steps, native_top;
	u64 frames_start;
	u8 frames[FRAMES_BYTES];
	struct frame_entry entry;
	struct control_frame control;
	struct environment env;
	union object object;
	union body body;
	struct method_definition definition;
	u64 klass;           // of the frame's method; 0 if it is in none
	u64 described;       // the daemon knows the entry's id, and the body has not been read
	u64 in_eval;         // the frame's code is a string's, so it may be freed before that method
	u64 path, path_hash; // those of the frame before, which most neighbours share
	struct { u64 serial, table, next, found; } variable;
	u64 words[HASHED_WORDS];
};

#define WALK_STATE(w) STATE((w)->capture, struct state)
#define WALK_CONFIG(w) CONFIG((w)->capture, const struct config)

// A failure marks the frame as corrupt, unless the cause is a page that cannot be read just now. Ruby protects pages
// while it compacts them.
INLINE bool corrupt(struct walk *w)
{
	WALK_STATE(w)->entry.flags |= FRAME_CORRUPT;
	return false;
}

static __attribute__((noinline)) bool unreadable(struct walk *w, u64 address)
{
	if (!is_pointer(address))
		return corrupt(w);
	report_absent(w, address);
	return false;
}

#define READ(w, variable, address) (!bpf_probe_read_user(&(variable), sizeof(variable), address) || unreadable(w, address))

// load reads the start of an object into the state, and returns its address or 0. The sample may have come after the
// collector has moved the object, and before it has mended the references.
static __attribute__((noinline)) u64 load(struct walk *w, u64 object)
{
	struct state *s = WALK_STATE(w);
	if (!READ(w, s->object, object))
		return 0;
	if ((s->object.flags & T_MASK) != T_MOVED)
		return object;
	object = s->object.moved.destination;
	return READ(w, s->object, object) ? object : 0;
}

INLINE u64 type_of(const struct state *s) { return s->object.flags & T_MASK; }
INLINE u64 imemo_of(const struct state *s) { return s->object.flags & IMEMO_MASK; }
INLINE bool is_object(u64 value) { return is_pointer(value) && value % 8 == 0; }

// elements_of is for the array that has just been loaded.
INLINE u64 elements_of(const struct state *s, u64 array)
{
	return s->object.flags & ARRAY_EMBEDDED ? array + 16 : s->object.words[4];
}

// element_of returns 0 on a failure.
INLINE u64 element_of(struct walk *w, u64 array, u64 index)
{
	struct state *s = WALK_STATE(w);
	u64 element;
	if (!(array = load(w, array)))
		return 0;
	if (type_of(s) != T_ARRAY)
		return corrupt(w);
	u64 address = elements_of(s, array) + 8 * index;
	return READ(w, element, address) ? element : 0;
}

// text_of returns no address on a failure.
INLINE struct text text_of(struct walk *w, u64 string)
{
	struct state *s = WALK_STATE(w);
	if (!(string = load(w, string)) || (type_of(s) != T_STRING && !corrupt(w)))
		return (struct text){};
	if (s->object.flags & STRING_ON_HEAP)
		return (struct text){s->object.words[3], s->object.words[2]};
	if (WALK_CONFIG(w)->release == RUBY_3_1)
		return (struct text){string + 16, s->object.flags >> 14 & 31};
	return (struct text){string + 24, s->object.words[2]};
}

// is_literal is for the string that has just been loaded. Such a text is constant, in a page of a file. A forked child has
// no such page mapped until it touches it.
INLINE bool is_literal(const struct state *s)
{
	return (s->object.flags & (STRING_ON_HEAP | STRING_LITERAL)) == (STRING_ON_HEAP | STRING_LITERAL);
}

static __attribute__((noinline)) bool emit_string(struct walk *w, u32 kind, u64 string)
{
	struct text text = text_of(w, string);
	struct { u64 kind, address, bytes; } place = {kind, text.address, MIN(text.bytes, MAX_TEXT_BYTES)};
	if (!place.address)
		return false;
	return emit_user(w, kind, place.address, place.bytes) || (is_literal(WALK_STATE(w)) && EMIT(w, ENTRY_LITERAL, place));
}

// hash_string hashes a string's end, where names and paths differ most. It returns 0 on a failure.
static __attribute__((noinline)) u64 hash_string(struct walk *w, u64 string)
{
	struct state *s = WALK_STATE(w);
	struct text text = text_of(w, string);
	u64 hash = text.bytes, length = MIN(text.bytes, sizeof s->words), start = text.address + text.bytes - length;
	__builtin_memset(s->words, 0, sizeof s->words);
	OPAQUE(length);
	if (!text.address || length > sizeof s->words)
		return 0;
	if (is_literal(s))
		return mix(mix(TAG, hash), start) | 1;
	if (bpf_probe_read_user(s->words, length, start))
		return unreadable(w, start);
#pragma unroll
	for (int i = 0; i < HASHED_WORDS; i++)
		hash = mix(hash, s->words[i]);
	return hash | 1;
}

// path_of prefers a file's real path. Ruby keeps that and the path as it was given in an array, if they differ.
static __attribute__((noinline)) u64 path_of(struct walk *w)
{
	struct state *s = WALK_STATE(w);
	u64 path = load(w, s->body.path), both[2];
	if (!path || type_of(s) != T_ARRAY)
		return path;
	u64 elements = elements_of(s, path);
	return !READ(w, both, elements) ? 0 : is_object(both[1]) ? both[1] : both[0];
}

// serial_of gives an ID's place in the table of symbols. An operator's ID is that place, and any other is far above it.
INLINE u64 serial_of(u64 id) { return id < 1024 ? id : id >> 4; }

INLINE u64 name_of(struct walk *w, u64 id)
{
	enum { PER_ARRAY = 512 };
	u64 serial = serial_of(id), array = element_of(w, user_u64(WALK_CONFIG(w)->symbols), serial / PER_ARRAY);
	return array ? element_of(w, array, serial % PER_ARRAY * 2) : 0;
}

// In 3.1 a class's instance variables are in an st_table.
static long search_table(u32 index, struct walk *w)
{
	struct state *s = WALK_STATE(w);
	struct { u64 hash, key, value; } entry;
	u64 address = s->variable.table + index * sizeof entry;
	if (index >= s->variable.next || !READ(w, entry, address))
		return LOOP_END;
	if (serial_of(entry.key) != s->variable.serial || entry.hash == ~0ull) // the hash of a deleted entry
		return LOOP_ON;
	s->variable.found = entry.value;
	return LOOP_END;
}

// In 3.2 they are in an array, and the class's shape and its parents tell which is where.
static long search_shapes(u32 index, struct walk *w)
{
	enum { SHAPE_ROOT, SHAPE_IVAR };
	struct state *s = WALK_STATE(w);
	struct { u64 edges, name; u32 count, capacity; u8 type; u32 parent; } shape;
	u64 address = WALK_CONFIG(w)->shapes + s->variable.next * sizeof shape;
	if (!READ(w, shape, address) || shape.type == SHAPE_ROOT)
		return LOOP_END;
	s->variable.next = shape.parent;
	if (shape.type != SHAPE_IVAR || serial_of(shape.name) != s->variable.serial)
		return LOOP_ON;
	s->variable.found = user_u64(s->variable.table + 8 * (u64)(shape.count - 1));
	return LOOP_END;
}

// member_of reads a member of the class that has just been loaded. Before 3.3 it is a hidden instance variable.
INLINE u64 member_of(struct walk *w, u64 klass, u64 offset, u64 serial)
{
	enum { EXTENSION_VARIABLES = 8, TABLE_BOUND = 40, TABLE_ENTRIES = 48 };
	struct state *s = WALK_STATE(w);
	if (offset)
		return user_u64(klass + offset);
	s->variable.serial = serial;
	s->variable.found = 0;
	if (WALK_CONFIG(w)->shapes) {
		s->variable.table = s->object.words[4];
		s->variable.next = s->object.flags >> 32;
		s->steps += bpf_loop(MAX_VARIABLES, search_shapes, w, 0);
	} else {
		u64 table = user_u64(s->object.words[3] + EXTENSION_VARIABLES);
		s->variable.table = user_u64(table + TABLE_ENTRIES);
		s->variable.next = user_u64(table + TABLE_BOUND);
		s->steps += bpf_loop(MAX_VARIABLES, search_table, w, 0);
	}
	return s->variable.found;
}

// emit_class writes nothing for a class that has no name, or for the singleton class of an ordinary object.
INLINE bool emit_class(struct walk *w, u64 klass)
{
	const struct config *config = WALK_CONFIG(w);
	struct state *s = WALK_STATE(w);
	u32 kind = ENTRY_CLASS;
	if (!(klass = load(w, klass)) || (type_of(s) == T_ICLASS && !(klass = load(w, s->object.klass))))
		return false;
	if (type_of(s) == T_CLASS && s->object.flags & config->singleton_flag) {
		kind = ENTRY_SINGLETON_OF;
		if (!(klass = load(w, member_of(w, klass, config->class_attached, config->attached_serial))))
			return false;
	}
	if (type_of(s) != T_CLASS && type_of(s) != T_MODULE)
		return kind == ENTRY_SINGLETON_OF || corrupt(w);
	u64 path = member_of(w, klass, config->class_path, config->path_serial);
	return !is_object(path) || emit_string(w, kind, path);
}

static __attribute__((noinline)) void describe(struct walk *w)
{
	struct state *s = WALK_STATE(w);
	bool in_c = s->entry.flags & FRAME_C;
	struct { u64 id; s64 first_line; } head = {s->entry.id};
	if (!in_c) // 3.1 has it as a Fixnum
		head.first_line = WALK_CONFIG(w)->release == RUBY_3_1 ? (s64)s->body.span[0] >> 1 : (s32)s->body.span[0];
	if (!EMIT(w, ENTRY_FUNCTION, head) || (s->klass && !emit_class(w, s->klass)))
		return;
	u64 text = in_c ? name_of(w, s->definition.name) : path_of(w);
	if (!text || !emit_string(w, in_c ? ENTRY_LABEL : ENTRY_PATH, text))
		return;
	if (in_c || (emit_string(w, ENTRY_LABEL, s->body.label) && emit_string(w, ENTRY_BASE_LABEL, s->body.base_label)))
		EMIT(w, ENTRY_DESCRIBED, head.id);
}

// leave_block moves to the environment that encloses a block's.
static long leave_block(u32 index, struct walk *w)
{
	struct state *s = WALK_STATE(w);
	u64 address = (s->env.previous & ~3ull) - 16;
	if (!READ(w, s->env, address) || !(s->env.flags & 1)) { // the latter while it is being moved to the heap
		s->env.flags = 0;
		return LOOP_END;
	}
	s->in_eval |= (s->env.flags & MAGIC_MASK) == MAGIC_EVAL;
	return s->env.flags & ENV_LOCAL ? LOOP_END : LOOP_ON;
}

// find_method reads the class and the definition of the method that a frame is written in, if there is one.
static __attribute__((noinline)) bool find_method(struct walk *w)
{
	struct state *s = WALK_STATE(w);
	s->klass = 0;
	s->in_eval = (s->env.flags & MAGIC_MASK) == MAGIC_EVAL;
	if (!(s->env.flags & ENV_LOCAL))
		s->steps += bpf_loop(MAX_NESTING, leave_block, w, 0);
	if (!(s->env.flags & ENV_LOCAL) || (s->env.method && !load(w, s->env.method)))
		return false;
	if (!s->env.method || (imemo_of(s) == IMEMO_SVAR && !s->object.svar.method))
		return true;
	if (imemo_of(s) == IMEMO_SVAR && !load(w, s->object.svar.method))
		return false;
	if (imemo_of(s) != IMEMO_MENT)
		return type_of(s) == T_IMEMO || corrupt(w);
	s->klass = s->object.method.defined_class;
	u64 definition = s->object.method.definition;
	return READ(w, s->definition, definition);
}

INLINE u64 count_ones(u64 bits)
{
	bits -= bits >> 1 & 0x5555555555555555;
	bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
	return (bits + (bits >> 4) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

// rank_of counts the entries of a succ_index_table that start at or before a position. The first positions have their
// counts, nine to a word. The others have a bit each, in blocks that begin with the counts before each of their words.
INLINE u64 rank_of(struct state *s, u64 table, u64 position)
{
	enum { DIRECT_WORDS = 6, DIRECT = 9 * DIRECT_WORDS, BLOCK_BITS = 512, BLOCK_BYTES = 80 };
	if (position < DIRECT)
		return user_u64(table + position / 9 * 8) >> position % 9 * 7 & 0x7f;
	position -= DIRECT;
	bpf_probe_read_user(s->words, BLOCK_BYTES, table + 8 * DIRECT_WORDS + position / BLOCK_BITS * BLOCK_BYTES);
	u64 word = position / 64;
	OPAQUE(word);
	word &= 7;
	u64 before = (u32)s->words[0] + (word ? s->words[1] >> (word - 1) * 9 & 0x1ff : 0);
	return before + count_ones(s->words[2 + word] << (63 - position % 64));
}

// line_of returns 0 if it is not known. A frame's pc is past the instruction that it is running.
static __attribute__((noinline)) s64 line_of(struct walk *w)
{
	enum { ENTRY_BYTES = 12 };
	struct state *s = WALK_STATE(w);
	u64 offset = WALK_CONFIG(w)->body_instructions, position = (s->control.pc - s->body.encoded) / 8;
	if (position > s->body.size || offset > BODY_BYTES - sizeof(struct instruction_table))
		return 0;
	const struct instruction_table *table = (void *)(s->body.bytes + offset);
	u64 index = table->count > 1 && position ? rank_of(s, table->ranks, position - 1) - 1 : 0;
	return index < table->count ? (s32)user_u32(table->entries + index * ENTRY_BYTES) : 0;
}

// is_in_method is false for the body of a class or a file, even if a method has made it run.
INLINE bool is_in_method(struct walk *w)
{
	enum { METHOD_ISEQ = 0, METHOD_TYPE_MASK = 15 };
	struct state *s = WALK_STATE(w);
	u64 offset = WALK_CONFIG(w)->body_local;
	if (!s->klass || (s->definition.type & METHOD_TYPE_MASK) != METHOD_ISEQ || offset > BODY_BYTES - 8)
		return false;
	u64 local = *(u64 *)(s->body.bytes + offset);
	return local == s->definition.code || load(w, local) == load(w, s->definition.code);
}

// identify tells an iseq from any other that has been at its address, or returns 0. A method's definition has a serial
// number, which serves for its blocks too. Other code has none, and all its addresses can come again, so the contents of
// its strings count.
INLINE u64 identify(struct walk *w, u64 body)
{
	struct state *s = WALK_STATE(w);
	u64 id = mix(mix(mix(mix(mix(TAG, body), s->body.size), s->body.span[0]), s->body.span[1]), s->body.span[2]);
	if (is_in_method(w)) {
		id = mix(mix(id, s->definition.serial), s->klass);
		if (!s->in_eval)
			return id;
	} else {
		s->klass = 0;
	}
	if (s->body.path != s->path || !s->path_hash) {
		u64 path = path_of(w);
		s->path = s->body.path;
		s->path_hash = path ? hash_string(w, path) : 0;
	}
	u64 label_hash = hash_string(w, s->body.label);
	return label_hash && s->path_hash ? mix(mix(id, label_hash), s->path_hash) : 0;
}

// read_iseq fills the entry of a frame of Ruby code. It returns false for the frame that an extension's Init function runs
// under, whose code never starts.
INLINE bool read_iseq(struct walk *w, u64 magic)
{
	struct capture *c = w->capture;
	struct state *s = WALK_STATE(w);
	if (!find_method(w))
		return true;
	u64 key = mix(mix(mix(mix(mix(c->process.salt, c->pid), s->definition.serial), s->klass), s->control.iseq), s->control.pc);
	u32 slot = key % PLACE_SLOTS;
	struct place *place = bpf_map_lookup_elem(&places, &slot);
	if (!place)
		return true;
	u64 id = place->id, line = place->line;
	OPAQUE(id);
	OPAQUE(line);
	if (s->klass && place->check == mix(mix(key, id), line) && !needs_description(c, id)) {
		s->entry.id = id;
		s->entry.position = line;
		s->described = true;
		return true;
	}
	if (!load(w, s->control.iseq) || (imemo_of(s) != IMEMO_ISEQ && !corrupt(w)))
		return true;
	u64 body = s->object.iseq.body;
	if (!READ(w, s->body, body))
		return true;
	if (magic == MAGIC_TOP && s->control.pc == s->body.encoded)
		return false;
	id = s->entry.id = identify(w, body);
	line = s->entry.position = line_of(w);
	if (id && line && s->klass && !s->in_eval)
		*place = (struct place){mix(mix(key, id), line), id, line};
	return true;
}

// read_control reads several control frames at a time.
INLINE bool read_control(struct walk *w)
{
	struct state *s = WALK_STATE(w);
	u64 frame = s->frame, offset = frame - s->frames_start;
	if (offset > FRAMES_BYTES - sizeof s->control) {
		u64 length = MIN(s->end - frame, FRAMES_BYTES);
		OPAQUE(length);
		if (length > FRAMES_BYTES || bpf_probe_read_user(s->frames, length, frame))
			return unreadable(w, frame);
		s->frames_start = frame;
		offset = 0;
	}
	s->control = *(struct control_frame *)(s->frames + offset);
	return true;
}

// read_frame fills the entry, and returns false for a frame that runs no code of the program.
INLINE bool read_frame(struct walk *w)
{
	struct state *s = WALK_STATE(w);
	if (!read_control(w))
		return true;
	u64 env = s->control.ep - 16;
	if (!READ(w, s->env, env))
		return true;
	u64 magic = s->env.flags & MAGIC_MASK;
	if (magic == MAGIC_DUMMY || magic == MAGIC_IFUNC)
		return false;
	if (magic == MAGIC_CFUNC) {
		s->entry.flags = FRAME_C;
		if (find_method(w) && (s->klass || corrupt(w))) {
			s->entry.id = mix(mix(TAG, s->definition.serial), s->klass);
			s->entry.position = s->definition.code;
		}
		return true;
	}
	if (magic != MAGIC_METHOD && magic != MAGIC_BLOCK && magic != MAGIC_CLASS && magic != MAGIC_TOP &&
	    magic != MAGIC_EVAL && magic != MAGIC_RESCUE)
		return !corrupt(w);
	s->entry.flags = s->env.flags & ENV_FINISH ? FRAME_FINISH : 0;
	return read_iseq(w, magic);
}

static long step_frame(u32 index, struct walk *w)
{
	struct state *s = WALK_STATE(w);
	s->entry = (struct frame_entry){};
	s->described = false;
	if (read_frame(w)) {
		if (s->entry.id && !s->described && needs_description(w->capture, s->entry.id))
			describe(w);
		if (!EMIT(w, ENTRY_FRAME, s->entry) || (s->entry.flags & FRAME_CORRUPT && index))
			return LOOP_END; // the innermost may only be half made
	}
	s->frame += WALK_CONFIG(w)->frame_bytes;
	s->whole = s->frame >= s->end;
	return s->whole || s->steps > MAX_STEPS ? LOOP_END : LOOP_ON;
}

static long copy_stack_record(u32 index, struct walk *w)
{
	struct capture *c = w->capture;
	u64 start = c->sp + c->record.offset, top = WALK_STATE(w)->native_top, length = MIN(top - start, RECORD_BYTES);
	OPAQUE(length);
	if (start >= top || c->failed || length > RECORD_BYTES || bpf_probe_read_user(c->record.data, length, start))
		return LOOP_END;
	c->record.length = length;
	flush(w->context, c);
	return LOOP_ON;
}

// finish_native_stack is for a fiber, and before 3.3 for a thread. Their native stack ends at the VM's stack, which only
// this walker knows, so no more has been copied than is of any stack with no known top.
INLINE void finish_native_stack(struct walk *w, u64 vm_stack)
{
	enum { BLIND_BYTES = 32 << 10 };
	struct capture *c = w->capture;
	u64 copied_to = c->sp + c->record.offset, missing = vm_stack - copied_to;
	if (c->record.part != PART_STACK || c->record.offset != BLIND_BYTES || missing > c->room / 2 || c->budget <= 0)
		return;
	c->room -= missing;
	c->budget -= missing;
	WALK_STATE(w)->native_top = vm_stack;
	bpf_loop(missing / RECORD_BYTES + 1, copy_stack_record, w, 0);
}

SECTION("perf_event") int proffs_ruby(void *context)
{
	struct walk w = {context, this_capture()};
	if (!w.capture)
		return true;
	const struct config *config = WALK_CONFIG(&w);
	struct state *s = WALK_STATE(&w);
	struct interpreter interpreter = config->interpreter;
	struct execution_context ec = {};
	u64 address = user_u64(w.capture->thread_pointer - config->context_below); // it stays set without the GVL
	if (is_pointer(address))
		bpf_probe_read_user(&ec, sizeof ec, address);
	finish_native_stack(&w, ec.stack);
	begin_walk(&w, TAG);
	EMIT(&w, ENTRY_INTERPRETER, interpreter);
	s->frame = ec.frame;
	s->end = ec.stack + 8 * ec.stack_words;
	s->whole = s->steps = s->path_hash = s->frames_start = 0;
	if (ec.stack && ec.stack <= s->frame && s->frame < s->end && EMIT(&w, ENTRY_CONTEXT, ec))
		each_frame(&w, step_frame);
	return end_walk(&w, s->whole);
}
