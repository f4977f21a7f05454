// A program with known behaviour, for tests. With `serve` it repeats its work until its input closes.
using System.Diagnostics;
using System.Diagnostics.Tracing;
using System.Runtime.CompilerServices;

[EventSource(Name = "Shop")]
sealed class ShopEvents : EventSource
{
    public static readonly ShopEvents Log = new();
    public void RequestStart(string url) => WriteEvent(1, url);
    public void RequestStop() => WriteEvent(2);
}

sealed class Receipt
{
    public readonly byte[] Lines = new byte[1000];
}

static class Program
{
    static readonly List<Receipt> Leaked = [];
    static readonly object Till = new();
    static double sum;

    [MethodImpl(MethodImplOptions.NoInlining | MethodImplOptions.AggressiveOptimization)]
    static void Hot(long rounds)
    {
        for (long round = 0; round < rounds; round++) sum += Math.Sqrt(sum + round);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Throw(int number) => throw new InvalidOperationException($"Planted {number}");

    /// Prints how long the request took, by the program's own clock.
    static async Task Handle(string url, int milliseconds)
    {
        var watch = Stopwatch.StartNew();
        ShopEvents.Log.RequestStart(url);
        await Task.Delay(milliseconds);
        await Task.Run(() => Hot(3_000_000));
        ShopEvents.Log.RequestStop();
        Console.WriteLine($"{url} {watch.Elapsed.TotalNanoseconds:F0}");
    }

    static void Contend()
    {
        var waiter = new Thread(() => { lock (Till) sum++; });
        lock (Till)
        {
            waiter.Start();
            while ((waiter.ThreadState & System.Threading.ThreadState.WaitSleepJoin) == 0) Thread.Sleep(5);
            Thread.Sleep(50);
        }
        waiter.Join();
    }

    static void Work()
    {
        Hot(60_000_000);
        for (int number = 0; number < 5; number++)
        {
            try { Throw(number); } catch (InvalidOperationException) { }
        }
        Task.WaitAll(Handle("/short", 100), Handle("/long", 400));
        Contend();
        for (int count = 0; count < 5000; count++) Leaked.Add(new Receipt());
        GC.KeepAlive(new long[100_000]);
        GC.Collect();
    }

    static void Main(string[] arguments)
    {
        var input = arguments is ["serve"] ? Task.Run(Console.In.ReadToEnd) : Task.CompletedTask;
        do Work(); while (!input.IsCompleted);
    }
}
