import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Says how long a workload runs: for as many seconds of the main thread's CPU time as its first argument gives, or with
 * no such argument (or 0), until its standard input is closed.
 */
final class Lifetime {
    private static volatile boolean over;

    static void ready(String[] args) {
        double seconds = args.length > 0 ? Double.parseDouble(args[0]) : 0;
        Thread main = Thread.currentThread();
        Thread watcher = new Thread(() -> {
            try {
                if (seconds > 0) {
                    awaitCpuTime(main, seconds);
                } else {
                    while (System.in.read() >= 0) {}
                }
            } catch (IOException | InterruptedException e) {
                e.printStackTrace();
            }
            over = true;
        }, "lifetime");
        watcher.setDaemon(true);
        watcher.start();
        System.out.println("ready");
    }

    static boolean goesOn() {
        return !over;
    }

    @SuppressWarnings("deprecation") // its replacement, threadId, is not in JDK 17
    private static void awaitCpuTime(Thread thread, double seconds) throws InterruptedException {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getThreadCpuTime(thread.getId()) + (long) (seconds * 1e9);
        while (threads.getThreadCpuTime(thread.getId()) < end) {
            Thread.sleep(50);
        }
    }
}
