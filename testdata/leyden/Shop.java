package shop;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.function.LongUnaryOperator;

/** With no argument, a training run. With a number, burns that many milliseconds of CPU time in each of three methods. */
public class Shop {
    // Both look like records in the map: as a symbol, in a hex dump's text, and as a string in the heap.
    static final String DECOY = "0x0000000800000000: @@ Method            88 void decoy.Decoy.run()";
    static final String BROKEN_LINE = "\u010a0x0000000800000000: @@ Class             88 decoy.Decoy";

    static volatile long sink;

    /** Hot in training. */
    static long price(long x, int rounds) {
        for (int i = 0; i < rounds; i++) x = x * 31 + (x >>> 7);
        return x;
    }

    /** An overload that never runs. */
    static long price(String item) {
        return item.length();
    }

    /** In a class that training loads, but never called there. */
    static long refund(long x, int rounds) {
        for (int i = 0; i < rounds; i++) x = x * 37 + (x >>> 9);
        return x;
    }

    static long größe\ud835\udc65(long x) {
        return x + DECOY.length() + BROKEN_LINE.length();
    }

    public static void main(String[] args) {
        if (args.length > 0) {
            Production.run(Long.parseLong(args[0]) * 1_000_000);
            return;
        }
        LongUnaryOperator step = x -> price(x, 200);
        for (int i = 0; i < 200_000; i++) sink = step.applyAsLong(sink + i);
    }
}

/** Never loaded in training. */
class Production {
    static long audit(long x, int rounds) {
        for (int i = 0; i < rounds; i++) x = x * 41 + (x >>> 11);
        return x;
    }

    static void run(long nanoseconds) {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        for (int which = 0; which < 3; which++) {
            for (long end = clock.getCurrentThreadCpuTime() + nanoseconds; clock.getCurrentThreadCpuTime() < end; ) {
                long x = Shop.sink + 1;
                Shop.sink = which == 0 ? Shop.price(x, 1_000_000) : which == 1 ? Shop.refund(x, 1_000_000) : audit(x, 1_000_000);
            }
        }
    }
}
