int NAME(void) { return 0; }
int main(void) { return NAME(); }
