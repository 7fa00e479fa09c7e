// The native methods of Jni.java.
#include <fcntl.h>
#include <jni.h>
#include <stdlib.h>
#include <unistd.h>

JNIEXPORT void JNICALL Java_Jni_readZeros(JNIEnv *env, jclass class) {
	static char buffer[1 << 20];
	static int zero = -1;
	if (zero < 0)
		zero = open("/dev/zero", O_RDONLY);
	if (read(zero, buffer, sizeof buffer) < 0)
		abort();
}

JNIEXPORT void JNICALL Java_Jni_callBack(JNIEnv *env, jclass class) {
	(*env)->CallStaticVoidMethod(env, class, (*env)->GetStaticMethodID(env, class, "calledBack", "()V"));
	if ((*env)->ExceptionCheck(env))
		abort();
}
