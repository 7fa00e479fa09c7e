import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Spends a second of CPU time in mix. */
public class Busy {
    static long sink = 1;

    static long mix(long x) {
        for (int i = 0; i < 1_000_000; i++) {
            x = x * 6364136223846793005L + (x >>> 17);
        }
        return x;
    }

    public static void main(String[] args) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        for (long end = threads.getCurrentThreadCpuTime() + 1_000_000_000; threads.getCurrentThreadCpuTime() < end; ) {
            sink = mix(sink | 1);
        }
    }
}
