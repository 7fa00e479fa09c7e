import java.util.TreeMap;

/** Spends its time in the JDK, called from render. */
public class Report {
    static int render() {
        TreeMap<String, Integer> rows = new TreeMap<>();
        for (int i = 0; i < 20_000; i++) {
            rows.put(Integer.toString(i * 7919), i);
        }
        return rows.size();
    }

    public static void main(String[] args) {
        Lifetime.ready(args);
        while (Lifetime.goesOn()) {
            render();
        }
    }
}
