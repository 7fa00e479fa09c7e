// A program that embeds Ruby. It refers to a variable of the library, so that without PIE the linker moves the variable
// into the program.
extern unsigned long rb_cObject;
void ruby_sysinit(int *argc, char ***argv);
void ruby_init_stack(volatile void *address);
void ruby_init(void);
void *ruby_options(int argc, char **argv);
int ruby_run_node(void *node);

int main(int argc, char **argv) {
	volatile unsigned long object = rb_cObject;
	ruby_sysinit(&argc, &argv);
	ruby_init_stack(&object);
	ruby_init();
	return ruby_run_node(ruby_options(argc, argv));
}
