import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Threads queue for a monitor in book, and for a lock in reserve, while others only sleep. It runs for args[0] seconds. */
public class Locks {
    static final Object ledger = new Object();
    static final ReentrantLock stock = new ReentrantLock();

    static void book() {
        synchronized (ledger) {
            writeSlowly();
        }
    }

    static void reserve() {
        stock.lock();
        try {
            writeSlowly();
        } finally {
            stock.unlock();
        }
    }

    static void writeSlowly() {
        LockSupport.parkNanos(2_000_000);
    }

    static void repeat(Runnable work) {
        Thread thread = new Thread(() -> {
            while (true) {
                work.run();
                LockSupport.parkNanos(100_000);
            }
        });
        thread.setDaemon(true);
        thread.start();
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 4; i++) {
            repeat(Locks::book);
            repeat(Locks::reserve);
        }
        System.out.println("ready");
        Thread.sleep(1000L * Integer.parseInt(args[0]));
    }
}
