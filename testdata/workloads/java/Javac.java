import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Compiles the sources in the directory args[1] into the directory args[2], again and again. */
public class Javac {
    public static void main(String[] args) throws Exception {
        List<String> command = new ArrayList<>(Arrays.asList("-proc:none", "-encoding", "UTF-8", "-d", args[2]));
        try (Stream<Path> files = Files.list(Paths.get(args[1]))) {
            files.map(Path::toString).filter(name -> name.endsWith(".java")).forEach(command::add);
        }
        String[] words = command.toArray(new String[0]);
        Lifetime.ready(args);
        while (Lifetime.goesOn()) {
            if (ToolProvider.getSystemJavaCompiler().run(null, null, System.err, words) != 0) {
                throw new IllegalStateException("javac failed");
            }
        }
    }
}
