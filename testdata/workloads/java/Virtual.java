import java.util.concurrent.locks.LockSupport;

/**
 * 10,000 virtual threads park and resume, deep in one of two chains of calls. The depth of each is in the name of the
 * method at its end, so a frame that is lost, doubled or another thread's shows.
 */
public class Virtual {
    static final int THREADS = 10_000;
    static long sink;

    static long spin(long x) {
        for (int i = 0; i < 200_000; i++) {
            x = x * 6364136223846793005L + (x >>> 17);
        }
        return x;
    }

    static void parkAndWork() {
        LockSupport.parkNanos(1_000_000);
        sink += spin(sink | 1);
    }

    static void left40() { parkAndWork(); }

    static void right90() { parkAndWork(); }

    static void left(int depth) {
        if (depth > 1) {
            left(depth - 1);
        } else {
            left40();
            left40();
        }
    }

    static void right(int depth) {
        if (depth > 1) {
            right(depth - 1);
        } else {
            right90();
        }
    }

    static void serve(boolean isLeft) {
        while (Lifetime.goesOn()) {
            if (isLeft) {
                left(40);
            } else {
                right(90);
            }
            // Garbage, so that the collector moves the frames that are on the heap.
            garbage = new byte[20_000];
        }
    }

    static volatile byte[] garbage;

    public static void main(String[] args) throws Exception {
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
        Thread last = null;
        for (int i = 0; i < THREADS; i++) {
            boolean isLeft = i % 2 == 0;
            Runnable body = () -> serve(isLeft);
            last = (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, body);
        }
        Lifetime.ready(args);
        last.join();
    }
}
