%% 4,000 long polls each wait in a call to a hub, which has taken the call and answers when it has
%% news. It is idle, its mailbox is empty, and each one that is answered polls again.
-module(fine_long_polls).
-behaviour(gen_server).
-export([start/2, poll/1, init/1, handle_call/3, handle_cast/2]).

start(default, _Bytes) ->
    {ok, Hub} = gen_server:start({local, news_hub}, ?MODULE, [], []),
    Pids = [proc_lib:spawn(?MODULE, poll, [[backdrop:text(50) || _ <- lists:seq(1, 40)]]) || _ <- lists:seq(1, 4000)],
    lists:foreach(fun incident:await_idle/1, [lists:last(Pids), Hub]),
    backdrop:drip(20, fun(N) -> gen_server:cast(Hub, N) end),
    #{expect => #{healthy => true}}.

poll(Headers) -> gen_server:call(news_hub, wait, infinity), ?MODULE:poll(Headers).

init([]) -> {ok, queue:new()}.
handle_call(wait, From, Waiting) -> {noreply, queue:in(From, Waiting)}.
handle_cast(News, Waiting) -> gen_server:reply(queue:get(Waiting), News), {noreply, queue:drop(Waiting)}.
