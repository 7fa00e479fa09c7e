%% Each function has one caller but itself. It says "done", and waits for a line.
-module(cart).
-export([main/0]).

main() ->
    {Start, _} = statistics(runtime),
    until(Start + 600, 0),
    io:put_chars("done\n"),
    io:get_line(""),
    halt().

until(End, Total) ->
    case statistics(runtime) of
        {Now, _} when Now >= End -> Total;
        _ -> until(End, checkout(100000, 0))
    end.

checkout(0, Sum) -> Sum;
checkout(N, Sum) -> checkout(N - 1, (Sum + price(N)) band 16#ffff).

price(N) ->
    Net = N * 3,
    Net + tax(Net) + erlang:phash2(N, 7) + items(10, 0).

%% A tail call leaves the frame before it jumps.
items(0, Sum) -> Sum;
items(N, Sum) -> items(N - 1, Sum + N).

tax(Net) ->
    Rate = rate(Net),
    Net * Rate div 100.

rate(Net) when Net band 1 =:= 0 -> 7;
rate(_) -> 19.
