%% A supervisor with a recorder under it, and a log handler that keeps what is logged.
-module(logged).

-behaviour(supervisor).

-export([record/1, lines/0]).
-export([init/1, log/2]).

%% The supervisor is registered under this module's name, and allows no restart.
-spec record(beamheap:options()) -> ok.
record(Options) ->
    ?MODULE = ets:new(?MODULE, [named_table, public, ordered_set]),
    ok = logger:remove_handler(default),
    ok = logger:add_handler(?MODULE, ?MODULE, #{}),
    ok = logger:set_primary_config(level, info),
    {ok, Supervisor} = supervisor:start_link({local, ?MODULE}, ?MODULE, Options),
    unlink(Supervisor),
    ok.

%% Each is the level, a colon and the text.
-spec lines() -> [binary()].
lines() ->
    [Line || {_, Line} <- ets:tab2list(?MODULE)].

-spec init(beamheap:options()) -> {ok, {supervisor:sup_flags(), [supervisor:child_spec()]}}.
init(Options) ->
    {ok, {#{intensity => 0}, [beamheap_watcher:child_spec(Options)]}}.

-spec log(logger:log_event(), logger:handler_config()) -> true.
log(Event, _) ->
    Text = logger_formatter:format(Event, #{template => [level, ": ", msg]}),
    ets:insert(?MODULE, {erlang:unique_integer([monotonic]), unicode:characters_to_binary(Text)}).
