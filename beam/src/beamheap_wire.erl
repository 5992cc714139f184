%% @private
%% @doc The port to `beamheap --serve'. The executable's src/cli/serve/frames.h has the protocol.
-module(beamheap_wire).

-export([open/1, send/4, decode/1, quit/1, kill/1]).

-export_type([frame/0]).

-type frame() :: {Kind :: byte(), Id :: non_neg_integer(), Body :: binary()}.

-define(GREETING, "beamheap serves protocol 1\n").
-define(LONGEST_GREETING_WAIT, 30000).
-define(QUIT_WAIT, 5000).
-define(MOST_BODY_BYTES, 65536).
-define(MOST_SHOWN_BYTES, 300).

%% @doc Starts the executable, and returns once it has shown that it is the right one.
-spec open(timeout()) -> {ok, port()} | beamheap:error().
open(Timeout) ->
    case beamheap_executable:find(os:type()) of
        {ok, Path} -> open(Path, min(Timeout, ?LONGEST_GREETING_WAIT));
        Error -> Error
    end.

%% The port is a plain stream: with `packet', another program's output would be taken for a length.
-spec open(file:filename_all(), non_neg_integer()) -> {ok, port()} | beamheap:error().
open(Path, Timeout) ->
    Options = [{args, ["--serve"]}, binary, exit_status, stderr_to_stdout],
    try open_port({spawn_executable, Path}, Options) of
        Port -> greet(Port, Path, erlang:monotonic_time(millisecond) + Timeout, <<>>)
    catch
        error:Reason ->
            beamheap_error:new(failed, "Cannot start ~ts: ~ts.", [Path, describe(Reason)])
    end.

-spec describe(term()) -> string().
describe(system_limit) -> "the node has as many ports as it may";
describe(Reason) -> file:format_error(Reason).

-spec greet(port(), file:filename_all(), integer(), binary()) -> {ok, port()} | beamheap:error().
greet(Port, _, _, <<?GREETING>>) ->
    {ok, Port};
greet(Port, Path, Deadline, Said) ->
    case byte_size(Said) > ?MOST_SHOWN_BYTES orelse binary:match(Said, <<$\n>>) =/= nomatch of
        true ->
            kill(Port),
            mismatch(Path, Said, "");
        false ->
            receive
                {Port, {data, More}} ->
                    greet(Port, Path, Deadline, <<Said/binary, More/binary>>);
                {Port, {exit_status, Status}} ->
                    mismatch(Path, Said, io_lib:format(" and ended with status ~b", [Status]))
            after max(Deadline - erlang:monotonic_time(millisecond), 0) ->
                kill(Port),
                beamheap_error:new(timeout, "~ts did not answer in time, and was ended.", [Path])
            end
    end.

-spec mismatch(file:filename_all(), binary(), io_lib:chars()) -> beamheap:error().
mismatch(Path, Said, End) ->
    Start = binary:part(Said, 0, min(byte_size(Said), ?MOST_SHOWN_BYTES)),
    [Line | _] = binary:split(Start, <<$\n>>),
    beamheap_error:new(
        mismatched_executable,
        "~ts is not a beamheap that this package can use: it printed \"~ts\"~s. "
        "Use the executable of the same release as the package, built for this processor.",
        [Path, beamheap_error:printable(Line), End]
    ).

%% @doc Sends a frame. If the port has closed, its owner has a message that says so.
-spec send(port(), byte(), non_neg_integer(), iodata()) -> ok.
send(Port, Kind, Id, Body) ->
    Port ! {self(), {command, [<<Kind, Id:32, (iolist_size(Body)):32>>, Body]}},
    ok.

%% @doc Takes the first frame from what has been received.
-spec decode(binary()) -> {frame(), Rest :: binary()} | more | garbled.
decode(<<_, _:32, Size:32, _/binary>>) when Size > ?MOST_BODY_BYTES -> garbled;
decode(<<Kind, Id:32, Size:32, Body:Size/binary, Rest/binary>>) -> {{Kind, Id, Body}, Rest};
decode(_) -> more.

%% @doc Returns once the executable has ended.
-spec quit(port()) -> ok.
quit(Port) ->
    send(Port, $Q, 0, <<>>),
    receive
        {Port, {exit_status, _}} -> ok;
        {'EXIT', Port, _} -> ok
    after ?QUIT_WAIT -> kill(Port)
    end.

%% @doc Ends a program that may not notice that its port has closed. Erlang can send a signal only
%% through a shell, which is given nothing but the number of the program's process group.
-spec kill(port()) -> ok.
kill(Port) ->
    try
        {os_pid, Pid} = erlang:port_info(Port, os_pid),
        port_close(Port),
        _ = os:cmd(lists:flatten(io_lib:format("kill -9 -~b ~b", [Pid, Pid]))),
        await_end(Pid, ?QUIT_WAIT)
    catch
        error:_ -> ok
    end.

-spec await_end(non_neg_integer(), integer()) -> ok.
await_end(Pid, Time) ->
    case file:read_link(lists:concat(["/proc/", Pid, "/exe"])) of
        {ok, _} when Time > 0 ->
            timer:sleep(10),
            await_end(Pid, Time - 10);
        _ ->
            ok
    end.
