/** Spends 70% of its CPU time in heavy and 30% in light. Prints "ready" once both are compiled. */
public class Split {
    static long sink;

    static long heavy(long x, int rounds) {
        for (int i = 0; i < rounds; i++) {
            x = x * 6364136223846793005L + (x >>> 17);
        }
        return x;
    }

    static long light(long x, int rounds) {
        for (int i = 0; i < rounds; i++) {
            x = x * 6364136223846793005L + (x >>> 17);
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 2000; i++) {
            sink += heavy(i, 70_000) + light(i, 70_000);
        }
        // A turn is so long that main stays interpreted, and so cannot inline the two. Its length varies, so that it
        // cannot keep step with the sampling clock.
        java.util.Random random = new java.util.Random(1);
        Lifetime.ready(args);
        while (Lifetime.goesOn()) {
            int unit = 200_000 + random.nextInt(200_000);
            sink += heavy(sink | 1, 7 * unit) + light(sink | 1, 3 * unit);
        }
    }
}
