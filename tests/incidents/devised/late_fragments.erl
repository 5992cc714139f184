%% The real bug, before OTP 25.3.2.8 (OTP-18885): a reply from another node comes in fragments
%% after the call has timed out and its alias is gone, and the fragments are never freed.
-module(late_fragments).
-export([start/2]).

start(default, Bytes) ->
    Pid = keeper:start(report_client, fun fake_peer:connect/0),
    Call = fun(_) -> keeper:update(Pid, fun time_out/1) end,
    Before = erlang:memory(total),
    backdrop:times(Bytes div 120000, Call),
    backdrop:drip(300, Call),
    timer:sleep(500),
    #{expect => #{}, grown_bytes => erlang:memory(total) - Before}.

time_out(Socket) ->
    Alias = alias(),
    unalias(Alias),
    fake_peer:reply(Socket, Alias, backdrop:text(120000)),
    erlang:garbage_collect(),
    Socket.
