%% On a release with both leaks of aliases, a client makes many calls to another node. Each large
%% reply comes in fragments and in time, and each alias is removed.
-module(fine_replies).
-export([start/2]).

start(default, Bytes) ->
    Pid = keeper:start(report_client, fun fake_peer:connect/0),
    Call = fun(_) -> keeper:update(Pid, fun call/1) end,
    backdrop:times(Bytes div 120000, Call),
    backdrop:drip(50, Call),
    #{expect => #{healthy => true}}.

call(Socket) ->
    Alias = alias(),
    fake_peer:reply(Socket, Alias, backdrop:text(120000)),
    receive {Alias, _} -> unalias(Alias) end,
    Socket.
