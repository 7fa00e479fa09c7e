// Stops at known places, for tests that read the process while it stands still. At each it prints what is on its stack, and
// waits for a line of input. They add a file with the method Generated.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

public static partial class Stops {
    static int sink;

    // Prints the runtime's own view of each caller, and then the words on the stack, among which are their return addresses.
    [MethodImpl(NoInlining)]
    public static unsafe int Stop(int value = 0, [CallerMemberName] string place = null, [CallerLineNumber] int line = 0) {
        ulong here = 0;
        foreach (var frame in new StackTrace(1, true).GetFrames())
            Console.WriteLine($"frame {frame.GetMethod().Name} {frame.GetNativeOffset()} {frame.GetILOffset()} {frame.GetFileLineNumber()}");
        for (int i = 0; i < 512; i++) Console.WriteLine($"word {(&here)[i]}");
        Console.WriteLine($"stop {place} {line}");
        Console.ReadLine();
        return value + 1;
    }

    [MethodImpl(NoInlining)]
    static int Other() => ++sink;

    [MethodImpl(NoInlining)]
    static void Plain() {
        sink += Other();
        sink += Stop();
        sink += Other();
    }

    // At first it is compiled with patchpoints, and later again for its loop.
    [MethodImpl(NoInlining)]
    static void Loop() {
        for (int i = 0; i < 1_000_000; i++) {
            if (i % 999_999 == 0)
                sink += Stop();
            sink += Other();
        }
    }

    [MethodImpl(NoInlining)]
    static void Handler() {
        try {
            throw new InvalidOperationException();
        } catch (InvalidOperationException) {
            sink += Other();
            sink += Stop();
        }
    }

    [MethodImpl(NoInlining)]
    static void Generic<T>(T value) {
        sink += value.GetHashCode();
        sink += Stop();
    }

    static async Task Async() {
        await Task.CompletedTask;
        sink += Stop(place: "MoveNext");
    }

    // The compiler keeps the list on the stack. The JIT tells apart only the statements that follow a call with no result.
    [MethodImpl(NoInlining)]
    static List<int> Chained() {
        var list = new List<int>();
        list.Add(1);
        list.Add(Stop());
        return list;
    }

    // The compiler passes the variable on the stack, and so the JIT reports both calls under the first line.
    [MethodImpl(NoInlining)]
    static void Merged() {
        int value = Other();
        sink = Stop(value);
    }

    [MethodImpl(NoInlining)]
    static void Elsewhere() {
        sink += Other();
#line 7000 "Other.cs"
        sink += Stop();
#line default
        sink += Other();
    }

    // Each is called from ReadyToRun code: the framework's, and that of FSharp.Core, which has its PDB embedded.
    static void Libraries(string fsharp) {
        var list = new List<string> { "b", "a" };
        list.Sort((a, b) => Stop());
        var core = Assembly.LoadFrom(fsharp);
        var convert = core.GetType("Microsoft.FSharp.Core.FuncConvert").GetMethods().First(m => m.Name == "FromFunc" && m.GetGenericArguments().Length == 2);
        Func<int, string> each = _ => Stop().ToString();
        var function = convert.MakeGenericMethod(typeof(int), typeof(string)).Invoke(null, new object[] { each });
        core.GetType("Microsoft.FSharp.Core.StringModule").GetMethod("Initialize").Invoke(null, new[] { 1, function });
    }

    [MethodImpl(NoInlining)]
    public static int Even(Func<string, int> stop) => stop("Even") + 1;

    [MethodImpl(NoInlining)]
    public static int Odd(Func<string, int> stop) => stop("Odd") + 1;

    // Runs a method in a copy of this assembly, and unloads that.
    [MethodImpl(NoInlining)]
    static WeakReference InCopy(string method) {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        var copy = context.LoadFromAssemblyPath(typeof(Stops).Assembly.Location);
        copy.GetType("Stops").GetMethod(method).CreateDelegate<Func<Func<string, int>, int>>()(place => Stop(place: place) + 1);
        context.Unload();
        return new WeakReference(context, trackResurrection: true);
    }

    static void Main(string[] args) {
        if (args[0] == "unload") {
            for (int n = 0; ; n++) {
                var context = InCopy(n % 2 == 0 ? "Even" : "Odd");
                for (int more = 3; context.IsAlive || more-- > 0;) {
                    GC.Collect();
                    GC.WaitForPendingFinalizers();
                }
            }
        }
        if (args[0] == "generated") {
            Generated();
            return;
        }
        Plain();
        Loop();
        Handler();
        Generic("text");
        Async().Wait();
        Chained();
        Merged();
        Elsewhere();
        Libraries(args[1]);
    }
}
