import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Works under 450 nested filters, with three frames each, as a servlet container has them. It waits for a line first. */
final class Filters {
    static long sink;

    static void doFilter(int left) {
        nextInChain(left - 1);
    }

    static void nextInChain(int left) {
        dispatch(left);
    }

    static void dispatch(int left) {
        if (left > 0) {
            doFilter(left);
        } else {
            serve();
        }
    }

    static void serve() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        for (long end = threads.getCurrentThreadCpuTime() + 1_000_000_000; threads.getCurrentThreadCpuTime() < end; ) {
            for (int i = 0; i < 1_000_000; i++) {
                sink += i ^ sink;
            }
        }
    }

    public static void main(String[] args) throws Exception {
        ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        System.out.println("ready");
        System.in.read();
        doFilter(450);
        System.out.println("done");
        System.in.read();
    }
}
