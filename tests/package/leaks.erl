%% Small functions that leak with each call, their fixes, and healthy ones that look like leaks.
-module(leaks).

-behaviour(gen_server).

-export([judge/2, judge/3, worker/2]).
-export([init/1, handle_call/3, handle_cast/2]).

%% A list stands for all of them in one function.
-type name() :: atom() | [atom()].
-type variant() :: leak | fix.
-type work() :: fun(() -> term()).

%% Runs one in a process of its own, and then removes all that it has left.
-spec judge(name(), variant()) -> beamheap_assert:verdict().
judge(Name, Variant) ->
    judge(Name, Variant, []).

-spec judge(name(), variant(), beamheap:options()) -> beamheap_assert:verdict().
judge(Name, Variant, Options) ->
    Before = processes(),
    {_, Monitor} = spawn_monitor(fun() ->
        register(caller, self()),
        Work = work(Name, Variant),
        exit({shutdown, beamheap_leak:check(fun() -> Work(), ok end, Options)})
    end),
    receive
        {'DOWN', Monitor, process, _, Reason} ->
            lists:foreach(fun end_process/1, processes() -- Before),
            [persistent_term:erase(Key) || {{tenant, _} = Key, _} <- persistent_term:get()],
            {shutdown, Verdict} = Reason,
            Verdict
    end.

-spec end_process(pid()) -> ok.
end_process(Pid) ->
    Monitor = monitor(process, Pid),
    exit(Pid, kill),
    receive
        {'DOWN', Monitor, process, _, _} -> ok
    end.

-spec work(name(), variant()) -> work().
work(Names, Variant) when is_list(Names) ->
    Works = [work(Name, Variant) || Name <- Names],
    fun() -> [Work() || Work <- Works] end;
work(state_list, Variant) ->
    Keep = pick(Variant, fun(Events) -> Events end, fun(Events) -> lists:sublist(Events, 20) end),
    server(#{events => []}, fun(#{events := Events}) ->
        #{events => Keep([{event, unique()} | Events])}
    end);
work(state_map, Variant) ->
    server(#{pending => #{}}, fun(#{pending := Pending}) ->
        Ref = make_ref(),
        #{pending => pick(Variant, Pending#{Ref => waiting}, Pending)}
    end);
work(beside_large_state, Variant) ->
    Routes = maps:from_list([{N, {route, N}} || N <- lists:seq(1, 5000)]),
    server(#{routes => Routes, seen => []}, fun(#{seen := Seen} = State) ->
        State#{seen := pick(Variant, [ok | Seen], [ok])}
    end);
work(pool, Variant) ->
    Workers = [spawn(?MODULE, worker, [Variant, []]) || _ <- lists:seq(1, 50)],
    register(hoarder, spawn(?MODULE, worker, [Variant, []])),
    Turn = counters:new(1, []),
    fun() ->
        hoarder ! job,
        counters:add(Turn, 1, 1),
        lists:nth(counters:get(Turn, 1) rem 50 + 1, Workers) ! job
    end;
work(table_row, Variant) ->
    ets:new(sessions, [named_table]),
    fun() ->
        Key = unique(),
        ets:insert(sessions, {Key}),
        Variant =:= fix andalso ets:delete(sessions, Key)
    end;
work(rare_row, Variant) ->
    ets:new(errors, [named_table]),
    fun() ->
        Count = ets:update_counter(errors, count, 1, {count, 0}),
        Count rem 20 =:= 0 andalso ets:insert(errors, {pick(Variant, Count, last), failed})
    end;
work(long_row, Variant) ->
    ets:insert(ets:new(history, [named_table]), {all, []}),
    fun() ->
        Earlier = ets:lookup_element(history, all, 2),
        ets:insert(history, {all, pick(Variant, [visit | Earlier], [visit])})
    end;
work(ended_subscribers, Variant) ->
    ets:new(subscribers, [named_table]),
    fun() ->
        {Pid, Monitor} = spawn_monitor(fun() -> ok end),
        ets:insert(subscribers, {Pid, news}),
        receive
            {'DOWN', Monitor, _, _, _} -> Variant =:= fix andalso ets:delete(subscribers, Pid)
        end
    end;
work(tables, Variant) ->
    fun() ->
        Table = ets:new(scratch, []),
        Variant =:= fix andalso ets:delete(Table)
    end;
work(processes, Variant) ->
    fun() ->
        Pid = start(idle),
        Variant =:= fix andalso gen_server:stop(Pid)
    end;
work(ports, Variant) ->
    fun() ->
        {ok, Socket} = gen_udp:open(0, [{ip, loopback}]),
        Variant =:= fix andalso gen_udp:close(Socket)
    end;
work(timers, Variant) ->
    fun() ->
        Timer = erlang:send_after(3600000, self(), {expire, unique()}),
        Variant =:= fix andalso erlang:cancel_timer(Timer)
    end;
work(atoms, Variant) ->
    Convert = pick(Variant, fun erlang:list_to_atom/1, fun erlang:list_to_binary/1),
    fun() -> Convert("user_" ++ integer_to_list(unique())) end;
work(monitors, Variant) ->
    register(keeper, start(idle)),
    fun() ->
        Monitor = monitor(process, keeper),
        Variant =:= fix andalso demonitor(Monitor)
    end;
work(aliases, Variant) ->
    fun() ->
        Alias = alias(),
        Variant =:= fix andalso unalias(Alias)
    end;
work(slices, Variant) ->
    Keep = pick(Variant, fun(Ids) -> Ids end, fun(Ids) -> [binary:copy(hd(Ids))] end),
    server(#{ids => []}, fun(#{ids := Ids}) ->
        #{ids => Keep([binary:part(binary:copy(<<"x">>, 2000), 0, 100) | Ids])}
    end);
work(appended_binary, Variant) ->
    server(#{buffer => <<>>}, fun(#{buffer := Buffer}) ->
        #{buffer => pick(Variant, <<Buffer/binary, "line\n">>, <<>>)}
    end);
work(messages, Variant) ->
    fun() ->
        self() ! {reply, unique()},
        Variant =:= fix andalso
            receive
                {reply, _} -> ok
            end
    end;
work(dictionary, Variant) ->
    fun() -> put({cached, pick(Variant, unique(), 0)}, true) end;
work(persistent_terms, Variant) ->
    fun() -> persistent_term:put({tenant, pick(Variant, unique(), 0)}, true) end;
work(garbage, fix) ->
    server(none, fun(_) -> byte_size(binary:copy(<<"x">>, 10000)) + length(lists:seq(1, 999)) end);
work(brief_processes, fix) ->
    fun() -> spawn(timer, sleep, [20]) end;
work(casts, fix) ->
    Server = start(0),
    fun() -> gen_server:cast(Server, fun(Sum) -> Sum + lists:sum(lists:seq(1, 2000)) end) end;
work(busy_neighbour, fix) ->
    spawn(fun Spin() -> _ = lists:reverse(lists:seq(1, 100)), Spin() end),
    fun() -> ok end;
work(sensitive_neighbour, fix) ->
    server(none, fun(_) -> process_flag(sensitive, true) end);
work(large_cache, fix) ->
    server([], fun(Entries) -> lists:sublist([unique() | Entries], 1000) end).

-spec worker(variant(), [job]) -> no_return().
worker(Variant, Seen) ->
    receive
        job -> worker(Variant, pick(Variant, [job | Seen], [job]))
    end.

-spec pick(variant(), Term, Term) -> Term.
pick(leak, Leak, _) -> Leak;
pick(fix, _, Fix) -> Fix.

-spec unique() -> pos_integer().
unique() ->
    erlang:unique_integer([positive]).

-spec start(term()) -> pid().
start(State) ->
    {ok, Pid} = gen_server:start(?MODULE, State, []),
    Pid.

-spec server(State, fun((State) -> term())) -> work().
server(State, Step) ->
    register(keeper, start(State)),
    fun() -> gen_server:call(keeper, Step) end.

-spec init(State) -> {ok, State}.
init(State) ->
    {ok, State}.

-spec handle_call(fun((term()) -> term()), term(), term()) -> {reply, ok, term()}.
handle_call(Step, _, State) ->
    {reply, ok, Step(State)}.

-spec handle_cast(fun((term()) -> term()), term()) -> {noreply, term()}.
handle_cast(Step, State) ->
    {noreply, Step(State)}.
