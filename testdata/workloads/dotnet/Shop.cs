// Workloads for .NET, chosen by the first argument. Each but "bundle" prints "ready", and runs until it is killed.
using System;
using System.Diagnostics;
using System.IO;
using System.Linq;
using System.Linq.Expressions;
using System.Net.Http;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Text.Json;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

namespace Shop;

class Cart {
    public static long Sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long Total(long x, int rounds) {
        for (int i = 0; i < rounds; i++) x = x * 6364136223846793005L + (x >>> 17); // hot
        return x;
    }

    public class Item<T> where T : struct {
        [MethodImpl(MethodImplOptions.NoInlining)]
        public static long 計算(long x, int rounds) {
            for (int i = 0; i < rounds; i++) x = x * 6364136223846793005L + (x >>> 17);
            return x;
        }
    }

    // 70% of a turn is in Total and 30% in 計算. Its length varies, so that it cannot keep step with the sampling clock.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Turn() {
        int unit = 20_000 + Random.Shared.Next(20_000);
        Sink += Total(Sink | 1, 7 * unit) + Item<Guid>.計算(Sink | 1, 3 * unit);
    }
}

interface IShape { long Area(long x); }
class Square : IShape { public long Area(long x) => x * x; }
class Strip : IShape { public long Area(long x) => x + 1; }
class Point : IShape { public long Area(long x) => x ^ 5; }

record struct Line(string Name, int Price);

// Frames that are hard to name or to unwind. Each method has one possible caller.
static class Shapes {
    static readonly IShape[] all = { new Square(), new Strip(), new Point(), new Strip() };
    static readonly Func<long, long> compiled = Compile();
    static readonly object[] kept = new object[64];

    static Func<long, long> Compile() {
        var x = Expression.Parameter(typeof(long));
        var call = Expression.Call(typeof(Shapes).GetMethod(nameof(UnderExpression)), x);
        return Expression.Lambda<Func<long, long>>(Expression.Add(call, x), "expression", new[] { x }).Compile();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static long UnderExpression(long x) => Cart.Total(x, 20_000) + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Dispatch() {
        for (int i = 0; i < 20_000; i++) Cart.Sink += all[i & 3].Area(i);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Library() {
        var lines = Enumerable.Range(0, 50).Select(i => new Line("item " + i, i * 7 % 31)).ToList();
        lines.Sort((a, b) => a.Price.CompareTo(b.Price));
        Cart.Sink += JsonSerializer.Serialize(lines.ToDictionary(l => l.Name)).Length;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Allocates() {
        for (int i = 0; i < 2000; i++) kept[i & 63] = new long[i & 15];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void OnTheStack(int size) {
        Span<byte> bytes = stackalloc byte[size];
        for (int i = 0; i < 20_000; i++) bytes[i % size] += (byte)i;
        Cart.Sink += bytes[1];
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Catches() {
        try {
            throw new InvalidOperationException();
        } catch (InvalidOperationException) {
            Cart.Sink += Cart.Total(1, 20_000);
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Turn() {
        Dispatch();
        Library();
        Allocates();
        OnTheStack(100 + (int)(Cart.Sink & 255));
        Catches();
        Cart.Sink += compiled(Cart.Sink);
    }
}

// These are run in copies of this assembly, each on a thread of its own name.
static class Plugin {
    static void RunEven(Action work) { work(); Cart.Sink++; }
    static void RunOdd(Action work) { work(); Cart.Sink++; }
}

static class Program {
    static int loads;

    // Loads a copy, runs it and unloads it. Every 25th runs for longer, so that it can be seen twice.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void RunPlugin() {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        string name = ++loads % 2 == 0 ? "RunEven" : "RunOdd";
        var run = context.LoadFromAssemblyPath(typeof(Plugin).Assembly.Location).GetType("Shop.Plugin")
            .GetMethod(name, BindingFlags.Static | BindingFlags.NonPublic).CreateDelegate<Action<Action>>();
        var thread = new Thread(() => run(() => Cart.Sink += Cart.Total(3, loads % 25 == 0 ? 100_000_000 : 3_000_000))) { Name = name };
        thread.Start();
        thread.Join();
        context.Unload();
    }

    static void Plugins() {
        RunPlugin();
        for (int i = 0; i < 4; i++) {
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    // Makes one file of this program and the runtime that runs it, as `dotnet publish` does, in the working directory.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Bundle(string host) {
        string self = typeof(Program).Assembly.Location;
        HostWriter.CreateAppHost(host, "host", "Shop.dll");
        File.WriteAllText("config", """{"runtimeOptions": {"configProperties": {"System.Globalization.Invariant": true}}}""");
        var files = Directory.GetFiles(Path.GetDirectoryName(typeof(object).Assembly.Location), "*.dll").Append(self)
            .Select(file => new FileSpec(file, Path.GetFileName(file)))
            .Append(new FileSpec("host", "Shop")).Append(new FileSpec("config", "Shop.runtimeconfig.json"));
        new Bundler("Shop", ".", targetFrameworkVersion: new Version(8, 0)).GenerateBundle(files.ToList());
        File.Copy(Path.ChangeExtension(self, "pdb"), "Shop.pdb");
    }

    // Makes, runs and drops one method after another, each on a thread of its own name.
    static void Churn() {
        for (int n = 1; ; n++) {
            var method = new DynamicMethod($"Job{n:D6}", typeof(long), new[] { typeof(long) }, typeof(Cart));
            var il = method.GetILGenerator();
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(OpCodes.Ldc_I4, 40_000_000);
            il.Emit(OpCodes.Call, typeof(Cart).GetMethod(nameof(Cart.Total)));
            il.Emit(OpCodes.Neg);
            il.Emit(OpCodes.Ret);
            var job = method.CreateDelegate<Func<long, long>>();
            var thread = new Thread(() => Cart.Sink += job(3)) { Name = method.Name };
            thread.Start();
            thread.Join();
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }

    // A web server on loopback, and its only client. It is ready once it has used so much CPU time.
    static async Task Serve(TimeSpan warmUp) {
        var builder = WebApplication.CreateSlimBuilder();
        builder.Logging.ClearProviders();
        var app = builder.Build();
        app.Urls.Add("http://127.0.0.1:0");
        app.MapGet("/total", () => { Cart.Turn(); return new Line("total", (int)Cart.Sink); });
        await app.StartAsync();
        using var client = new HttpClient(new SocketsHttpHandler { UseProxy = false });
        string url = app.Urls.First() + "/total";
        do await client.GetStringAsync(url);
        while (Process.GetCurrentProcess().TotalProcessorTime < warmUp);
        Console.WriteLine("ready");
        while (true) await client.GetStringAsync(url);
    }

    static void Main(string[] args) {
        if (args[0].EndsWith("web")) Serve(TimeSpan.FromSeconds(args[0] == "warm-web" ? 20 : 0)).Wait();
        if (args[0] == "bundle") {
            Assembly.LoadFrom(args[1]);
            Bundle(args[2]);
            return;
        }
        Action turn = args[0] switch { "split" => Cart.Turn, "shapes" => Shapes.Turn, "plugins" => Plugins, _ => Churn };
        if (args[0] != "churn") turn();
        Console.WriteLine("ready");
        while (true) turn();
    }
}
