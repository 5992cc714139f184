%% The far end of a distribution link, played by a socket in this same VM, so
%% that one node is enough. It also stands in for epmd. Loopback only.
-module(fake_peer).
-export([connect/0, reply/3, name/0, pid/0]).
-export([start_link/0, register_node/2, register_node/3, listen_port_please/2, port_please/2, port_please/3,
         address_please/3, names/1]).

name() -> 'peer@127.0.0.1'.

pid() ->
    Name = atom_to_binary(name()),
    binary_to_term(<<131, 88, 119, (byte_size(Name)), Name/binary, 50:32, 0:32, 7:32>>).

connect() ->
    {ok, S} = gen_tcp:connect({127,0,0,1}, persistent_term:get(?MODULE), [binary, {packet, 2}, {active, false}]),
    Name = atom_to_binary(name()),
    Flags = 16#1 bor 16#4 bor 16#8 bor 16#10 bor 16#20 bor 16#80 bor 16#100 bor 16#200 bor 16#400 bor 16#800
        bor 16#2000 bor 16#4000 bor 16#10000 bor 16#20000 bor 16#40000 bor 16#800000 bor 16#1000000 bor 16#2000000
        bor (1 bsl 34) bor (1 bsl 35),
    ok = gen_tcp:send(S, <<$N, Flags:64, 7:32, (byte_size(Name)):16, Name/binary>>),
    {ok, <<"sok">>} = gen_tcp:recv(S, 0, 5000),
    {ok, <<$N, _:64, Challenge:32, _/binary>>} = gen_tcp:recv(S, 0, 5000),
    Digest = erlang:md5([atom_to_list(erlang:get_cookie()), integer_to_list(Challenge)]),
    ok = gen_tcp:send(S, <<$r, 1:32, Digest/binary>>),
    {ok, <<$a, _/binary>>} = gen_tcp:recv(S, 0, 5000),
    ok = inet:setopts(S, [{packet, 4}]),
    timer:sleep(200),
    S.

%% Send {Alias, Term} to an alias of this node, in two fragments.
reply(Socket, Alias, Term) ->
    <<131, Control/binary>> = term_to_binary({33, pid(), Alias}),
    <<131, Message/binary>> = term_to_binary({Alias, Term}),
    {First, Last} = split_binary(Message, byte_size(Message) div 2),
    Id = erlang:unique_integer([positive]),
    ok = gen_tcp:send(Socket, [<<131, 69, Id:64, 2:64, 0>>, Control, First]),
    ok = gen_tcp:send(Socket, [<<131, 70, Id:64, 1:64>>, Last]).

start_link() -> ignore.
register_node(Name, Port) -> register_node(Name, Port, inet).
register_node(_, Port, _) -> persistent_term:put(?MODULE, Port), {ok, 5}.
listen_port_please(_, _) -> {ok, 0}.
port_please(_, _) -> noport.
port_please(_, _, _) -> noport.
address_please(_, _, _) -> {ok, {127,0,0,1}}.
names(_) -> {error, address}.
