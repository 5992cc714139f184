%% erlang:memory(processes_used) is many times the sum over all processes.
%%
%% processes_used is every block in eheap_alloc, plus the process table, plus
%% the fixed-size records of processes, links, monitors, messages and timers.
%% A process's own Memory covers only what hangs off that process. Each variant
%% fills one of the places in between:
%%
%%   timers        a few hundred pending timers, each carrying a large message
%%   timer_swarm   a great many pending timers, each carrying next to nothing
%%   zombie        killed processes whose heaps live on under a blocked dirty NIF
%%   nif_env       terms in NIF environments that are never freed
%%   flat_send     a small, heavily shared term being flattened by a send
%%   delayed_free  a dead process's mailbox, waiting for a busy scheduler to free it
%%   proc_table    an oversized +P (set by the launcher); nothing is wrong
-module(process_gap).
-export([start/2, dump/1]).
-export([stash/1, stall_after_growth/1, stalled/0, hog_scheduler/1]).

-define(DAY_MS, 86400000).
-define(ZOMBIES, 4).

start(Variant, Bytes) ->
    Truth = incident:in_process(fun() -> build(Variant, Bytes) end),
    Used = erlang:memory(processes_used),
    Sum = lists:sum([M || P <- processes(), {memory, M} <- [process_info(P, memory)]]),
    Truth#{processes_used => Used, sum_process_bytes => Sum,
           gap_bytes => Used - Sum, ratio => Used / Sum}.

%% A timer keeps a private copy of its message until it fires.
build(timers, Bytes) ->
    Pid = idle(retry_queue),
    Message = {retry, lists:seq(1, 16384)},
    Each = incident:words(erts_debug:flat_size(Message)),
    Count = Bytes div Each + 1,
    repeat(Count, fun() -> erlang:send_after(?DAY_MS, Pid, Message) end),
    #{pid => Pid, timers => Count, hidden_bytes => Count * Each};

%% A timeout is set for each request and never cancelled.
build(timer_swarm, Bytes) ->
    Pid = idle(request_tracker),
    Count = Bytes div 160,
    Before = erlang:memory(processes_used),
    repeat(Count, fun() -> erlang:send_after(?DAY_MS, Pid, request_timeout) end),
    #{pid => Pid, timers => Count, hidden_bytes => erlang:memory(processes_used) - Before};

%% Opening a FIFO that has no writer blocks like a hung network file system.
%% A process killed there leaves the process table at once, but its heap is
%% freed only when the system call returns.
build(zombie, Bytes) ->
    Fifo = incident:scratch("hung" ++ os:getpid() ++ ".fifo"),
    Mkfifo = open_port({spawn_executable, os:find_executable("mkfifo")},
                       [{args, [Fifo]}, exit_status]),
    receive {Mkfifo, {exit_status, Status}} -> 0 = Status end,
    Pids = [spawn(fun() -> export_rows(Fifo, Bytes div ?ZOMBIES div 16) end)
            || _ <- lists:seq(1, ?ZOMBIES)],
    lists:foreach(fun await_open/1, Pids),
    Hidden = lists:sum([incident:info(Pid, memory) || Pid <- Pids]),
    [begin
         Ref = monitor(process, Pid),
         exit(Pid, kill),
         receive {'DOWN', Ref, process, Pid, killed} -> ok end
     end || Pid <- Pids],
    #{pid => hd(Pids), dead_pids => Pids, hidden_bytes => Hidden};

%% An environment from enif_alloc_env keeps its terms in heap fragments.
build(nif_env, Bytes) ->
    load_nif(),
    Term = {callback_args, lists:seq(1, 4096)},
    Each = incident:words(erts_debug:flat_size(Term)),
    Count = Bytes div Each + 1,
    repeat(Count, fun() -> ok = ?MODULE:stash(Term) end),
    #{library => <<"process_gap.so">>, environments => Count, hidden_bytes => Count * Each};

%% A send does not preserve sharing. It allocates the flat size in one block and
%% copies without yielding; until it is done, the block belongs to no process.
%% This repeats every half second, so the figures at READY show no gap.
build(flat_send, Bytes) ->
    load_nif(),
    Copies = Bytes div incident:words(erts_debug:flat_size(shared(1))) + 1,
    Flat = incident:words(erts_debug:flat_size(shared(Copies))),
    %% Bound to scheduler 2, which leaves scheduler 1 free to write a dump.
    Pid = spawn_opt(fun() -> broadcaster(shared(Copies), Flat) end, [{scheduler, 2}]),
    register(broadcaster, Pid),
    #{pid => Pid, hidden_bytes => Flat, transient => true,
      shared_bytes => incident:words(erts_debug:size_shared(shared(Copies)))};

%% Only the scheduler that allocated a block can free it. Here the mailbox is
%% filled from scheduler 1, its owner dies on scheduler 2, and scheduler 1 is
%% then too busy to take the blocks back. This also repeats, with pauses.
build(delayed_free, Bytes) ->
    load_nif(),
    Message = {frame, lists:seq(1, 16384)},
    Each = incident:words(erts_debug:flat_size(Message)),
    Count = Bytes div Each + 1,
    Pid = spawn_opt(fun() -> feeder(Message, Count) end, [{scheduler, 1}]),
    register(feeder, Pid),
    #{pid => Pid, messages => Count, hidden_bytes => Count * Each, transient => true};

build(proc_table, _Bytes) ->
    {process_table, Size} = lists:keyfind(process_table, 1, erlang:system_info(allocated_areas)),
    #{process_limit => erlang:system_info(process_limit), hidden_bytes => Size}.

%% A crash dump waits up to 60 s for busy schedulers and then goes ahead. A copy
%% of hundreds of gigabytes outlasts that; one that fits a test machine does not.
%% So the sending thread is frozen in mid-copy, and this dump takes a minute.
dump(flat_send) ->
    spawn_opt(fun() -> broadcaster ! stall, halt_when_stalled() end, [{scheduler, 1}]),
    timer:sleep(infinity);
dump(delayed_free) ->
    feeder ! dump,
    timer:sleep(infinity);
dump(_Variant) ->
    erlang:halt("dump requested").

halt_when_stalled() ->
    case ?MODULE:stalled() of
        true -> erlang:halt("dump requested");
        false -> receive after 10 -> halt_when_stalled() end
    end.

broadcaster(Term, FlatBytes) ->
    receive
        stall -> ok = ?MODULE:stall_after_growth(FlatBytes div 4)
    after 500 -> ok
    end,
    Subscriber = spawn_opt(fun() -> receive _ -> ok end end, [{message_queue_data, off_heap}]),
    Subscriber ! Term,
    broadcaster(Term, FlatBytes).

feeder(Message, Count) ->
    Dump = receive dump -> true after 500 -> false end,
    Consumer = spawn_opt(timer, sleep, [infinity], [{scheduler, 2}, {message_queue_data, off_heap}]),
    repeat(Count, fun() -> Consumer ! Message end),
    erlang:yield(),                         % a fresh time slice for what follows
    exit(Consumer, kill),
    ok = ?MODULE:hog_scheduler(500),
    case Dump of
        true -> erlang:halt("dump requested");
        false -> feeder(Message, Count)
    end.

%% A few kilobytes as it stands; Copies times half a megabyte when flattened.
shared(Copies) ->
    lists:duplicate(Copies, lists:duplicate(256, lists:seq(1, 128))).

export_rows(Fifo, Count) ->
    Rows = lists:seq(1, Count),
    erlang:garbage_collect(),
    {ok, Fd} = file:open(Fifo, [read, raw]),
    {Fd, Rows}.

await_open(Pid) ->
    timer:sleep(100),
    case incident:info(Pid, current_function) of
        {prim_file, open_nif, _} -> ok;
        _ -> await_open(Pid)
    end.

idle(Name) ->
    Pid = spawn(timer, sleep, [infinity]),
    register(Name, Pid),
    Pid.

repeat(0, _Fun) -> ok;
repeat(N, Fun) -> Fun(), repeat(N - 1, Fun).

load_nif() -> ok = erlang:load_nif(incident:scratch("process_gap"), 0).

stash(_Term) -> erlang:nif_error(not_loaded).
stall_after_growth(_Bytes) -> erlang:nif_error(not_loaded).
stalled() -> erlang:nif_error(not_loaded).
hog_scheduler(_Ms) -> erlang:nif_error(not_loaded).
