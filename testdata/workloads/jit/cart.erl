%% Each function has one caller, and none is called last, so every stack is a part of main, checkout, price, tax.
-module(cart).
-export([main/0]).

main() ->
    {Start, _} = statistics(runtime),
    Total = until(Start + 600, 0),
    halt(Total band 0).

until(End, Total) ->
    case statistics(runtime) of
        {Now, _} when Now >= End -> Total;
        _ -> until(End, checkout(100000, 0))
    end.

checkout(0, Sum) -> Sum;
checkout(N, Sum) -> checkout(N - 1, (Sum + price(N)) band 16#ffff).

price(N) ->
    Net = N * 3,
    Net + tax(Net) + erlang:phash2(N, 7).

tax(Net) ->
    Rate = rate(Net),
    Net * Rate div 100.

rate(Net) when Net band 1 =:= 0 -> 7;
rate(_) -> 19.
