/** Goes from Java through the C library args[1] into the kernel, and from that library back into Java. */
public class Jni {
    static long sink;

    static native void readZeros();

    static native void callBack();

    static void calledBack() {
        for (int i = 0; i < 20_000; i++) {
            sink = sink * 6364136223846793005L + 1;
        }
    }

    static void turn() {
        readZeros();
        callBack();
    }

    public static void main(String[] args) {
        System.load(args[1]);
        Lifetime.ready(args);
        while (Lifetime.goesOn()) {
            turn();
        }
    }
}
