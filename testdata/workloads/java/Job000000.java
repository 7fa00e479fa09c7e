/** The class that Churn copies. It runs long enough to pass through the interpreter and both compilers. */
public class Job000000 implements Runnable {
    static long sink;

    static long spin(long x) {
        for (int i = 0; i < 2000; i++) {
            x = x * 6364136223846793005L + (x >>> 17);
        }
        return x;
    }

    @Override
    public void run() {
        for (int i = 0; i < 8000; i++) {
            sink += spin(i);
        }
    }
}
