%% @private
%% @doc Owns the port to the executable, for as long as any command runs.
%%
%% It needs no supervisor: the first command starts it, and it ends with the last. Only one program
%% can stop the node's threads, so commands that read the node take turns. A recorder runs beside
%% them.
-module(beamheap_server).

-behaviour(gen_server).

-export([submit/1, cancel/1]).
-export([init/1, handle_call/3, handle_cast/2, handle_info/2]).

-export_type([event/0, ticket/0]).

%% It is a monitor of the server too. A `normal' or `noproc' end means that the server had left
%% before it saw the command, which can then be submitted again.
-type ticket() :: reference().
%% These come as `{Ticket, Event}', and either of the last two ends a command.
-type event() :: {output | errors, binary()} | {exit, integer()} | beamheap:error().

-record(job, {
    id :: pos_integer(),
    ticket :: ticket(),
    client :: reference(),
    role :: beamheap_command:role(),
    %% They are dropped once sent, or `find' would find them here.
    arguments :: [binary()] | running
}).
-record(state, {
    port :: port() | undefined,
    received = <<>> :: binary(),
    grant = none :: none | asked | given,
    jobs = [] :: [#job{}],
    next_id = 1 :: pos_integer()
}).

-type step() :: {noreply, #state{}} | {stop, normal, #state{}}.

%% The executable kills a command two seconds after it has asked it to end.
-define(STOP_WAIT, 5000).
-define(FIRST_JOB_WAIT, 5000).

%% @doc Has a command run. It is stopped if the caller ends.
-spec submit(beamheap_command:command()) -> {ok, ticket()} | beamheap:error().
submit(Command) ->
    try gen_server:start({local, ?MODULE}, ?MODULE, [], []) of
        {ok, Server} -> submit(Server, Command);
        {error, {already_started, Server}} -> submit(Server, Command);
        Other -> beamheap_error:new(failed, "Cannot start a process: ~0tp.", [Other])
    catch
        error:system_limit -> beamheap_error:new(failed, "The node is at its process limit.", [])
    end.

-spec submit(pid(), beamheap_command:command()) -> {ok, ticket()}.
submit(Server, Command) ->
    Ticket = monitor(process, Server, [{alias, demonitor}]),
    gen_server:cast(Server, {run, Ticket, self(), Command}),
    {ok, Ticket}.

%% @doc Has a command stopped. Its last event still comes.
-spec cancel(ticket()) -> ok.
cancel(Ticket) ->
    gen_server:cast(?MODULE, {cancel, Ticket}).

%% With its first caller's group leader it would be killed when that caller's application stops.
-spec init([]) -> {ok, #state{}, timeout()}.
init([]) ->
    process_flag(trap_exit, true),
    group_leader(whereis(init), self()),
    {ok, #state{}, ?FIRST_JOB_WAIT}.

-spec handle_call(term(), term(), #state{}) -> {reply, {error, unknown}, #state{}}.
handle_call(_, _, State) ->
    {reply, {error, unknown}, State}.

-spec handle_cast(term(), #state{}) -> step().
handle_cast({run, Ticket, _, #{timeout := Timeout}} = Run, #state{port = undefined} = State) ->
    case beamheap_wire:open(Timeout) of
        {ok, Port} ->
            handle_cast(Run, State#state{port = Port});
        Error ->
            tell(Ticket, Error),
            {stop, normal, State}
    end;
handle_cast({run, Ticket, Client, Command}, #state{jobs = Jobs, next_id = Id} = State) ->
    #{role := Role, arguments := Arguments} = Command,
    Monitor = monitor(process, Client),
    Job = #job{id = Id, ticket = Ticket, client = Monitor, role = Role, arguments = Arguments},
    {noreply, advance(State#state{jobs = Jobs ++ [Job], next_id = Id + 1})};
handle_cast({cancel, Ticket}, State) ->
    stop_job(lists:keyfind(Ticket, #job.ticket, State#state.jobs), State).

-spec handle_info(term(), #state{}) -> step().
handle_info({Port, {data, More}}, #state{port = Port, received = Received} = State) ->
    take_frames(State#state{received = <<Received/binary, More/binary>>});
handle_info({Port, {exit_status, Status}}, #state{port = Port} = State) ->
    give_up(beamheap_error:new(failed, "beamheap ended with status ~b.", [Status]), State);
handle_info({'EXIT', Port, Reason}, #state{port = Port} = State) ->
    give_up(beamheap_error:new(failed, "The port to beamheap closed: ~0tp.", [Reason]), State);
handle_info({'DOWN', Client, process, _, _}, State) ->
    stop_job(lists:keyfind(Client, #job.client, State#state.jobs), State);
handle_info({overdue, Id}, #state{port = Port} = State) ->
    case lists:keymember(Id, #job.id, State#state.jobs) of
        true ->
            beamheap_wire:kill(Port),
            give_up(beamheap_error:new(failed, "beamheap hung, and was killed.", []), State);
        false ->
            {noreply, State}
    end;
handle_info(_, State) ->
    carry_on(State).

-spec carry_on(#state{}) -> step().
carry_on(#state{port = undefined} = State) -> {stop, normal, State};
carry_on(State) -> {noreply, State}.

-spec stop_job(#job{} | false, #state{}) -> step().
stop_job(#job{id = Id, arguments = running}, State) ->
    beamheap_wire:send(State#state.port, $K, Id, <<>>),
    _ = erlang:send_after(?STOP_WAIT, self(), {overdue, Id}),
    {noreply, State};
stop_job(#job{} = Job, State) ->
    finish([Job], beamheap_error:new(failed, "The command was cancelled.", []), State);
stop_job(false, State) ->
    carry_on(State).

-spec take_frames(#state{}) -> step().
take_frames(State) ->
    case beamheap_wire:decode(State#state.received) of
        more ->
            {noreply, State};
        garbled ->
            refuse_frame(State);
        {Frame, Rest} ->
            case take_frame(Frame, State#state{received = Rest}) of
                {noreply, Next} -> take_frames(Next);
                Stop -> Stop
            end
    end.

-spec take_frame(beamheap_wire:frame(), #state{}) -> step().
take_frame({$G, _, <<>>}, #state{grant = asked} = State) ->
    {noreply, advance(State#state{grant = given})};
take_frame({$G, _, Library}, #state{grant = asked, jobs = Jobs} = State) ->
    Given =
        case erlang:port_info(State#state.port, os_pid) of
            {os_pid, OsPid} -> beamheap_grant:give(Library, OsPid);
            undefined -> ok
        end,
    case Given of
        ok -> {noreply, advance(State#state{grant = given})};
        Error -> finish([J || J <- Jobs, J#job.role =/= other], Error, State#state{grant = none})
    end;
take_frame({Kind, Id, Body}, State) ->
    case {Kind, lists:keyfind(Id, #job.id, State#state.jobs)} of
        {$O, #job{ticket = Ticket}} ->
            tell(Ticket, {output, Body}),
            {noreply, State};
        {$E, #job{ticket = Ticket}} ->
            tell(Ticket, {errors, Body}),
            {noreply, State};
        {$X, #job{} = Job} ->
            finish([Job], {exit, binary_to_integer(Body)}, State);
        _ ->
            refuse_frame(State)
    end.

-spec refuse_frame(#state{}) -> step().
refuse_frame(State) ->
    beamheap_wire:kill(State#state.port),
    Message = "The executable's answer makes no sense. Use the one of the package's release.",
    give_up(beamheap_error:new(mismatched_executable, Message, []), State).

%% The last caller hears only when the executable has ended, and the grant with it.
-spec finish([#job{}], event(), #state{}) -> step().
finish(Ended, Event, State) ->
    case State#state.jobs -- Ended of
        [] ->
            beamheap_wire:quit(State#state.port),
            give_up(Event, State);
        Jobs ->
            _ = [demonitor(Client, [flush]) || #job{client = Client} <- Ended],
            _ = [tell(Ticket, Event) || #job{ticket = Ticket} <- Ended],
            {noreply, advance(State#state{jobs = Jobs})}
    end.

-spec give_up(event(), #state{}) -> {stop, normal, #state{}}.
give_up(Event, State) ->
    unregister(?MODULE),
    _ = [tell(Ticket, Event) || #job{ticket = Ticket} <- State#state.jobs],
    {stop, normal, State}.

-spec tell(ticket(), event()) -> ok.
tell(Ticket, Event) ->
    Ticket ! {Ticket, Event},
    ok.

%% Asks for the grant if a job needs it, and starts each job whose turn it is.
-spec advance(#state{}) -> #state{}.
advance(#state{grant = none, jobs = Jobs} = State) ->
    case lists:any(fun(#job{role = Role}) -> Role =/= other end, Jobs) of
        true -> advance(ask_for_grant(State));
        false -> start_jobs(State)
    end;
advance(State) ->
    start_jobs(State).

-spec ask_for_grant(#state{}) -> #state{}.
ask_for_grant(State) ->
    case beamheap_grant:is_needed() of
        true ->
            beamheap_wire:send(State#state.port, $G, list_to_integer(os:getpid()), <<>>),
            State#state{grant = asked};
        false ->
            State#state{grant = given}
    end.

-spec start_jobs(#state{}) -> #state{}.
start_jobs(#state{port = Port, grant = Grant, jobs = Jobs} = State) ->
    FirstReader = lists:keyfind(reader, #job.role, Jobs),
    Start = fun
        (#job{arguments = running} = Job) -> Job;
        (#job{role = other} = Job) -> start_job(Port, $R, Job);
        (#job{role = recorder} = Job) when Grant =:= given -> start_job(Port, $W, Job);
        (Job) when Job =:= FirstReader, Grant =:= given -> start_job(Port, $A, Job);
        (Job) -> Job
    end,
    State#state{jobs = lists:map(Start, Jobs)}.

-spec start_job(port(), byte(), #job{}) -> #job{}.
start_job(Port, Kind, #job{id = Id, arguments = Arguments} = Job) ->
    beamheap_wire:send(Port, Kind, Id, [[Argument, 0] || Argument <- Arguments]),
    Job#job{arguments = running}.
