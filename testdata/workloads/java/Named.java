/** Threads whose names the kernel cuts to the same 15 bytes take turns. Each name has a method of its own. */
public class Named {
    static long sink;

    static void spin() {
        long x = sink | 1;
        for (int i = 0; i < 2_000_000; i++) {
            x = x * 6364136223846793005L + (x >>> 17);
        }
        sink = x;
    }

    static void first() { spin(); }

    static void second() { spin(); }

    static void beforeRename() { spin(); }

    static void afterRename() { spin(); }

    static void renamedByMain() { spin(); }

    static void repeat(Runnable work, int times) {
        for (int i = 0; i < times && Lifetime.goesOn(); i++) {
            synchronized (Named.class) {
                work.run();
            }
            java.util.concurrent.locks.LockSupport.parkNanos(100_000);
        }
    }

    static Thread start(String name, Runnable body) {
        Thread thread = new Thread(body, name);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        Lifetime.ready(args);
        start("checkout-worker-1", () -> repeat(Named::first, Integer.MAX_VALUE));
        start("checkout-worker-2 計算", () -> repeat(Named::second, Integer.MAX_VALUE));
        start("inventory-refresh-before", () -> {
            while (Lifetime.goesOn()) {
                repeat(Named::beforeRename, 10);
                Thread.currentThread().setName("inventory-refresh-after");
                repeat(Named::afterRename, 10);
                Thread.currentThread().setName("inventory-refresh-before");
            }
        });
        Thread other = start("unnamed", () -> repeat(Named::renamedByMain, Integer.MAX_VALUE));
        Thread.sleep(100);
        other.setName("named by the main thread");
        repeat(Named::spin, Integer.MAX_VALUE);
    }
}
