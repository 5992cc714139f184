%% A state machine is sent documents faster than it can index them. It never sleeps or waits:
%% it computes, and its mailbox grows.
-module(busy_indexer).
-behaviour(gen_statem).
-export([start/2, init/1, callback_mode/0, indexing/3]).

start(default, Bytes) ->
    {ok, Pid} = gen_statem:start({local, indexer}, ?MODULE, [], []),
    Submit = fun(N) -> gen_statem:cast(Pid, {index, N, [backdrop:text(24) || _ <- lists:seq(1, 16)]}) end,
    backdrop:times(Bytes div 1000, Submit),
    backdrop:drip(100, fun(_) -> backdrop:times(100, Submit) end),
    #{expect => #{pid => Pid}}.

callback_mode() -> state_functions.
init([]) -> {ok, indexing, 0}.
indexing(cast, {index, _, Words}, Sum) -> {keep_state, score(Words, 50000, Sum)}.

score(_, 0, Sum) -> Sum;
score(Words, Left, Sum) -> score(Words, Left - 1, Sum bxor erlang:phash2(Words, 1000)).
