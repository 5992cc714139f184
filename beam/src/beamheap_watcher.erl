%% @doc A child for your supervision tree that runs `beamheap watch' on this node, and logs each
%% trigger as a warning.
%%
%% The options are the flags of `watch', and `out' is needed:
%% `beamheap_watcher:child_spec([{out, "/var/lib/myapp/memory"}, redact])'.
%%
%% It never takes its supervisor down. If the recorder cannot run it logs why, and tries again
%% after `retry_after' milliseconds, by default a minute, where that could help.
-module(beamheap_watcher).

-behaviour(gen_server).

-export([child_spec/1, start_link/1]).
-export([init/1, handle_call/3, handle_cast/2, handle_info/2, terminate/2]).

-record(state, {
    command :: beamheap_command:command(),
    retry_after :: non_neg_integer(),
    ticket :: beamheap_server:ticket() | undefined,
    line = <<>> :: binary(),
    errors = <<>> :: binary()
}).

-define(RETRY_AFTER, 60000).
-define(MOST_ERROR_BYTES, 2000).

%% @doc The specification for a supervisor.
-spec child_spec(beamheap:options()) -> supervisor:child_spec().
child_spec(Options) ->
    #{id => ?MODULE, start => {?MODULE, start_link, [Options]}, shutdown => 15000}.

%% @doc Starts recording. Options that make no sense are logged, and give `ignore'.
-spec start_link(beamheap:options()) -> {ok, pid()} | ignore | {error, term()}.
start_link(Options) ->
    gen_server:start_link(?MODULE, Options, []).

%% @private
-spec init(beamheap:options()) -> {ok, #state{}} | ignore.
init(Options) ->
    process_flag(trap_exit, true),
    case beamheap_error:catching(fun() -> configure(beamheap_arguments:options(Options)) end) of
        #state{} = State ->
            {ok, start(State)};
        Error ->
            log_failure(Error),
            ignore
    end.

-spec configure(beamheap_arguments:given()) -> #state{}.
configure(Given) ->
    Flags = [{json, true} | proplists:delete(retry_after, Given)],
    Command = beamheap_arguments:on_node(watch, [], Flags),
    case proplists:get_value(retry_after, Given, ?RETRY_AFTER) of
        Time when is_integer(Time), Time > 0, Time < 1 bsl 32 ->
            #state{command = Command#{role := recorder}, retry_after = Time};
        Other ->
            beamheap_error:throw(bad_argument, "retry_after takes milliseconds, not ~0tp.", [Other])
    end.

-spec start(#state{}) -> #state{}.
start(State) ->
    case beamheap_server:submit(State#state.command) of
        {ok, Ticket} -> State#state{ticket = Ticket, line = <<>>, errors = <<>>};
        Error -> ended(Error, State)
    end.

%% @private
-spec handle_call(term(), term(), #state{}) -> {reply, {error, unknown}, #state{}}.
handle_call(_, _, State) ->
    {reply, {error, unknown}, State}.

%% @private
-spec handle_cast(term(), #state{}) -> {noreply, #state{}}.
handle_cast(_, State) ->
    {noreply, State}.

%% @private
-spec handle_info(term(), #state{}) -> {noreply, #state{}}.
handle_info({Ticket, Event}, #state{ticket = Ticket} = State) when is_reference(Ticket) ->
    {noreply, take(Event, State)};
handle_info({'DOWN', Ticket, process, _, Reason}, #state{ticket = Ticket} = State) when
    Reason =:= normal; Reason =:= noproc
->
    {noreply, start(State)};
handle_info({'DOWN', Ticket, process, _, Reason}, #state{ticket = Ticket} = State) ->
    Error = beamheap_error:new(failed, "The process that ran it ended: ~0tP.", [Reason, 12]),
    {noreply, ended(Error, State)};
handle_info(retry, #state{ticket = undefined} = State) ->
    {noreply, start(State)};
handle_info(_, State) ->
    {noreply, State}.

%% @private
-spec terminate(term(), #state{}) -> ok.
terminate(_, #state{ticket = undefined}) -> ok;
terminate(_, #state{ticket = Ticket}) -> beamheap_command:stop(Ticket).

-spec take(beamheap_server:event(), #state{}) -> #state{}.
take({output, More}, #state{line = Start} = State) ->
    [Rest | Lines] = lists:reverse(binary:split(<<Start/binary, More/binary>>, <<$\n>>, [global])),
    lists:foreach(fun log_event/1, lists:reverse(Lines)),
    State#state{line = Rest};
take({errors, More}, #state{errors = Earlier} = State) ->
    logger:notice("~ts", [string:trim(beamheap_error:printable(More))]),
    All = <<Earlier/binary, More/binary>>,
    Latest = binary:part(All, byte_size(All), -min(byte_size(All), ?MOST_ERROR_BYTES)),
    State#state{errors = binary:copy(Latest)};
take({exit, Status}, #state{errors = Errors} = State) ->
    ended(beamheap_command:outcome(#{status => Status, output => <<>>, errors => Errors}), State);
take(Error, State) ->
    ended(Error, State).

-spec ended(ok | beamheap:error(), #state{}) -> #state{}.
ended(Outcome, #state{ticket = Ticket} = State) when Ticket =/= undefined ->
    beamheap_command:forget(Ticket),
    ended(Outcome, State#state{ticket = undefined});
ended(ok, State) ->
    State;
ended({error, {Reason, _}} = Error, State) when Reason =:= failed; Reason =:= timeout ->
    log_failure(Error),
    _ = erlang:send_after(State#state.retry_after, self(), retry),
    State;
ended(Error, State) ->
    log_failure(Error),
    State.

-spec log_failure(beamheap:error()) -> ok.
log_failure({error, {_, Message}}) ->
    logger:error("beamheap is not recording this node: ~ts", [Message]).

-spec log_event(binary()) -> ok.
log_event(Line) ->
    case beamheap_error:catching(fun() -> beamheap_json:object(Line) end) of
        #{event := Kind, summary := Summary} = Event when is_binary(Summary) ->
            Text = beamheap_error:printable(Summary),
            logger:log(level(Kind), "beamheap: ~ts", [Text], #{beamheap => Event});
        _ ->
            ok
    end.

-spec level(beamheap_json:value()) -> logger:level().
level(Kind) when Kind =:= <<"trigger">>; Kind =:= <<"unsaved">> -> warning;
level(<<"saved">>) -> notice;
level(_) -> info.
