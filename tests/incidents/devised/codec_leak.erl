%% A NIF makes a context with malloc for each call, and frees it only when the input is good.
%% One input in ten is not.
-module(codec_leak).
-export([start/2, decode/1]).

start(default, Bytes) ->
    ok = erlang:load_nif(backdrop:load_nif_path(?MODULE), 0),
    Decode = fun(N) -> ?MODULE:decode(N rem 10) end,
    backdrop:times(Bytes div 7200 * 10, Decode),
    backdrop:drip(100, fun(_) -> backdrop:times(30, Decode) end),
    #{expect => #{}}.

decode(_) -> erlang:nif_error(not_loaded).
