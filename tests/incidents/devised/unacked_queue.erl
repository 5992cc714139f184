%% A session keeps every stanza in a queue until the client acknowledges it.
%% This client never does, and the queue has no limit.
-module(unacked_queue).
-export([start/2]).
-record(stream, {user, sent = 0, unacked = queue:new()}).

start(default, Bytes) ->
    Pid = keeper:start(stream_manager, fun() -> #stream{user = backdrop:text(20)} end),
    Send = fun(_) -> keeper:update(Pid, fun send/1) end,
    backdrop:times(Bytes div 500, Send),
    backdrop:drip(100, fun(_) -> backdrop:times(20, Send) end),
    #{expect => #{pid => Pid}}.

send(#stream{sent = Sent, unacked = Unacked} = Stream) ->
    Stanza = {message, backdrop:text(16), chat, backdrop:text(30), [{text, backdrop:text(60)}]},
    Stream#stream{sent = Sent + 1, unacked = queue:in({Sent, erlang:timestamp(), Stanza}, Unacked)}.
