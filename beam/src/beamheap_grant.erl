%% @private
%% @doc Lets one program read this node where Yama's `ptrace_scope' is 1.
%%
%% The executable offers a small library, which asks the kernel for that as it is loaded and then
%% refuses to stay. The kernel withdraws the grant when the program ends, however it ends.
-module(beamheap_grant).

-export([is_needed/0, give/2]).

%% @doc At scope 0 no grant is needed, and at 2 and 3 none helps.
-spec is_needed() -> boolean().
is_needed() ->
    file:read_file("/proc/sys/kernel/yama/ptrace_scope") =:= {ok, <<"1\n">>}.

%% @doc The VM adds `.so' to the name of a library, so it is loaded through a link.
-spec give(Library :: binary(), OsPid :: pos_integer()) -> ok | beamheap:error().
give(Library, OsPid) ->
    Given = beamheap_error:catching(fun() ->
        beamheap_folder:with(undefined, fun(Folder) ->
            Name = filename:join(Folder, "grant"),
            case file:make_symlink(Library, <<Name/binary, ".so">>) of
                ok -> {remove, load(Name, OsPid)};
                {error, Reason} -> beamheap_error:throw(failed, "~s.", [file:format_error(Reason)])
            end
        end)
    end),
    case Given of
        ok ->
            ok;
        {error, {_, Why}} ->
            beamheap_error:new(
                denied,
                "Yama's kernel.yama.ptrace_scope is 1, and the node could not let beamheap in. ~ts",
                [Why]
            )
    end.

-spec load(binary(), pos_integer()) -> ok | beamheap:error().
load(Name, OsPid) ->
    case erlang:load_nif(unicode:characters_to_list(Name), OsPid) of
        {error, {load, _}} -> ok;
        Other -> beamheap_error:new(failed, "Its library did not load: ~0tp.", [Other])
    end.
