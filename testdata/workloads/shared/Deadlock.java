import java.lang.management.ManagementFactory;
import java.util.concurrent.Phaser;
import java.util.concurrent.locks.ReentrantLock;

/** One thread holds a monitor and wants a lock; another, the reverse. Prints "ready" once the JVM sees the deadlock. */
public class Deadlock {
    static final Object ledger = new Object();
    static final ReentrantLock stock = new ReentrantLock();
    static final Phaser holding = new Phaser(2);

    static void sell() {
        synchronized (ledger) {
            holding.arriveAndAwaitAdvance();
            takeStock();
        }
    }

    static void takeStock() {
        stock.lock();
    }

    static void restock() {
        stock.lock();
        holding.arriveAndAwaitAdvance();
        takeLedger();
    }

    static void takeLedger() {
        synchronized (ledger) {
            System.out.println("no deadlock");
        }
    }

    static void nap() throws InterruptedException {
        Thread.sleep(500);
    }

    public static void main(String[] args) throws Exception {
        new Thread(Deadlock::sell, "seller").start();
        new Thread(Deadlock::restock, "restocker").start();
        while (ManagementFactory.getThreadMXBean().findDeadlockedThreads() == null) {
            Thread.sleep(10);
        }
        System.out.println("ready");
        System.in.read();
        long before = System.nanoTime();
        nap();
        long slept = System.nanoTime() - before;
        System.out.println("nap " + slept + "\nawake");
    }
}
