import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** Compiles the sources in the directory args[1] into the directory args[2], again and again. */
public class Javac {
    public static void main(String[] args) throws Exception {
        List<String> command = new ArrayList<>(List.of("-proc:none", "-encoding", "UTF-8", "-d", args[2]));
        try (Stream<Path> files = Files.list(Path.of(args[1]))) {
            files.map(Path::toString).filter(name -> name.endsWith(".java")).forEach(command::add);
        }
        String[] words = command.toArray(String[]::new);
        Lifetime.ready(args);
        while (Lifetime.goesOn()) {
            if (ToolProvider.getSystemJavaCompiler().run(null, OutputStream.nullOutputStream(), System.err, words) != 0) {
                throw new IllegalStateException("javac failed");
            }
        }
    }
}
