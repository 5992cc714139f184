%% A tracker has a map by pid, a monitor and a timer for each of 12,000 live members. Members come
%% and go all the time, and it forgets each one that does.
-module(fine_presence).
-behaviour(gen_server).
-export([start/2, member/0, init/1, handle_call/3, handle_cast/2, handle_info/2]).

start(default, _Bytes) ->
    {ok, _} = gen_server:start({local, tracker}, ?MODULE, [], []),
    Join = fun(_) -> gen_server:call(tracker, {join, spawn(?MODULE, member, [])}, infinity) end,
    backdrop:times(12000, Join),
    backdrop:drip(50, fun(N) -> gen_server:call(tracker, drop_one, infinity), Join(N) end),
    #{expect => #{healthy => true}}.

member() -> receive leave -> ok end.

init([]) -> {ok, #{}}.
handle_call({join, Pid}, _, Members) ->
    monitor(process, Pid),
    Timer = erlang:send_after(timer:hours(1), Pid, leave),
    {reply, ok, Members#{Pid => {Timer, [backdrop:text(50) || _ <- lists:seq(1, 10)]}}};
handle_call(drop_one, _, Members) -> {Pid, _, _} = maps:next(maps:iterator(Members)), Pid ! leave, {reply, ok, Members}.
handle_cast(_, Members) -> {noreply, Members}.
handle_info({'DOWN', _, process, Pid, _}, Members) ->
    {{Timer, _}, Rest} = maps:take(Pid, Members),
    erlang:cancel_timer(Timer),
    {noreply, Rest}.
