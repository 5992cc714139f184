%% A mailing goes through 60,000 addresses in a list comprehension, which takes a frame for each
%% that is done. It gets to the end in a few seconds, and the next mailing begins.
-module(fine_mailing).
-export([start/2]).

start(default, _Bytes) ->
    backdrop:drip(10, fun(_) -> backdrop:await(fun() -> [deliver(N) || N <- lists:seq(1, 60000)] end) end),
    timer:sleep(1500),
    #{expect => #{healthy => true}}.

deliver(N) -> N rem 600 =:= 0 andalso timer:sleep(20), {sent, N}.
