%% @doc Asks beamheap about this node, from a shell or from code.
%%
%% Each function runs the `beamheap' executable, which reads the node from outside. None of them
%% raises an exception: a failure is `{error, {Reason, Message}}'.
%%
%% An option is a flag of the command with `_' for `-', so `[{max_pause, "10ms"}, show_data]' is
%% `--max-pause 10ms --show-data'. There is also `{timeout, Milliseconds}', which is five minutes
%% unless it or `over' is given.
-module(beamheap).

-export([why/0, why/1, proc/1, proc/2, find/1, find/2, snap/1, snap/2, report/1, report/2]).
-export([run/1]).

-export_type([answer/0, error/0, options/0, process/0, reason/0]).

%% The command's JSON, with atoms for keys and pids for pids.
-type answer() :: #{atom() => beamheap_json:value()}.
-type reason() ::
    unsupported
    | no_executable
    | mismatched_executable
    | denied
    | no_process
    | timeout
    | bad_argument
    | problem
    | failed.
%% The message is whole sentences, for a person.
-type error() :: {error, {reason(), Message :: binary()}}.
-type options() :: [atom() | {atom(), term()}] | #{atom() => term()}.
%% A text is what the command line takes: a pid, a registered name or a label.
-type process() :: pid() | atom() | {global, term()} | {via, module(), term()} | unicode:chardata().

%% @equiv why([])
-spec why() -> ok | error().
why() ->
    why([]).

%% @doc Prints where the memory of this node is, and what is wrong. A failure is printed too.
%% With `json' it prints nothing and returns the verdict. With `check', a problem is an error.
-spec why(options()) -> ok | {ok, answer()} | error().
why(Options) ->
    checked(fun() ->
        Given = beamheap_arguments:options(Options),
        case proplists:get_bool(json, Given) of
            true -> ask(why, [], Given);
            false -> print(beamheap_command:run(beamheap_arguments:on_node(why, [], Given)))
        end
    end).

%% @equiv proc(Process, [])
-spec proc(process()) -> {ok, answer()} | error().
proc(Process) ->
    proc(Process, []).

%% @doc Returns what one process holds: its sizes, `stack', `holders', `shapes' and `mailbox'.
-spec proc(process(), options()) -> {ok, answer()} | error().
proc(Process, Options) ->
    checked(fun() -> ask(proc, [beamheap_arguments:process(Process)], Options) end).

%% @equiv find(What, [])
-spec find(term()) -> {ok, answer()} | error().
find(What) ->
    find(What, []).

%% @doc Returns, in `matches', who holds an integer, an atom or a pid. For a binary or a string it
%% returns who holds a binary or a string that contains that text.
-spec find(term(), options()) -> {ok, answer()} | error().
find(What, Options) ->
    checked(fun() -> ask(find, [beamheap_arguments:value(What)], Options) end).

%% @equiv snap(File, [])
-spec snap(file:filename_all()) -> {ok, answer()} | error().
snap(File) ->
    snap(File, []).

%% @doc Saves the node, or with `{process, Process}' one process, in a file that only this user can
%% read. The file holds the node's data unless `redact' is given.
-spec snap(file:filename_all(), options()) -> {ok, answer()} | error().
snap(File, Options) ->
    checked(fun() -> ask(snap, [], [{output, File} | beamheap_arguments:options(Options)]) end).

%% @equiv report(File, [])
-spec report(file:filename_all()) -> {ok, answer()} | error().
report(File) ->
    report(File, []).

%% @doc Writes a page about the node, to explore in a browser.
-spec report(file:filename_all(), options()) -> {ok, answer()} | error().
report(File, Options) ->
    checked(fun() -> ask(report, [], [{output, File} | beamheap_arguments:options(Options)]) end).

%% @doc Runs any command with the right to read this node, and prints what it says. It takes the
%% words after `beamheap' in the line "Next:" of a finding, such as `["bins", "4121"]'.
-spec run([unicode:chardata()]) -> ok | error().
run(Words) ->
    checked(fun() -> print(beamheap_command:run(beamheap_arguments:verbatim(Words))) end).

-spec checked(fun(() -> Result)) -> Result | error().
checked(Fun) ->
    beamheap_error:catching(Fun).

-spec ask(atom(), [binary()], options()) -> {ok, answer()} | error().
ask(Command, Operands, Options) ->
    Given = [{json, true} | beamheap_arguments:options(Options)],
    {ok, beamheap_command:answer(beamheap_arguments:on_node(Command, Operands, Given))}.

-spec print({ok, beamheap_command:result()} | error()) -> ok | error().
print({ok, #{output := Output, errors := Warnings} = Result}) ->
    io:put_chars([beamheap_error:printable(Text) || Text <- [Warnings, Output]]),
    beamheap_command:outcome(Result);
print({error, {_, Message}} = Error) ->
    io:put_chars(["beamheap: ", Message, $\n]),
    Error.
