/** Spins under a compiled frame whose code has just been thrown away, so that its return address is the deopt handler's. */
public class Deopt {
    static class Base {
        int weight() { return 1; }
    }

    static class Late extends Base {
        int weight() { return 2; }
    }

    static Base base = new Base();
    static long sink;

    // It is compiled on the assumption that Base has no subclass.
    static void doomed(String[] args) throws Exception {
        callee(args); // the call in doomed
        sink += base.weight();
    }

    static void callee(String[] args) throws Exception {
        if (args == null) {
            return;
        }
        Class.forName("Deopt$Late");
        Lifetime.ready(args);
        while (Lifetime.goesOn()) {
            sink++;
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 50_000; i++) {
            doomed(null);
        }
        doomed(args);
    }
}
