/** Spins in a loop that is inlined two deep into outer, which is compiled before it says "ready". */
public class Inlined {
    static long sink;

    static long inner(long x, int rounds) {
        for (int i = 0; i < rounds; i++) {
            x = x * 6364136223846793005L + (x >>> 17); // the loop
        }
        return x;
    }

    static long middle(int rounds) {
        return inner(sink, rounds) + 1;
    }

    static void outer(int rounds) {
        sink += middle(rounds);
    }

    public static void main(String[] args) {
        for (int i = 0; i < 50_000; i++) {
            outer(500);
        }
        Lifetime.ready(args);
        while (Lifetime.goesOn()) {
            outer(100_000);
        }
    }
}
