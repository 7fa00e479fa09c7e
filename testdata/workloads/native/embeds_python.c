// A python whose interpreter is in a shared library. It refers to a variable of that library, so that without PIE the
// linker moves the variable into the program.
extern char PyCode_Type[];
int Py_BytesMain(int argc, char **argv);

char *volatile code_type;

int main(int argc, char **argv) {
	code_type = PyCode_Type;
	return Py_BytesMain(argc, argv);
}
