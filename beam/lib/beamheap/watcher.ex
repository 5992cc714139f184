defmodule Beamheap.Watcher do
  @moduledoc """
  A child for your supervision tree that runs `beamheap watch` on this node, and logs each trigger
  as a warning.

      children = [{Beamheap.Watcher, out: "/var/lib/myapp/memory", redact: true}]

  The options are the flags of `watch`, and `:out` is needed. It never takes its supervisor down. If
  the recorder cannot run it logs why, and tries again after `:retry_after` milliseconds, by default
  a minute, where that could help.
  """

  @doc "The specification for a supervisor."
  @spec child_spec(keyword) :: :supervisor.child_spec()
  defdelegate child_spec(options), to: :beamheap_watcher

  @doc "Starts recording. Options that make no sense are logged, and give `:ignore`."
  @spec start_link(keyword) :: {:ok, pid} | :ignore | {:error, term}
  defdelegate start_link(options), to: :beamheap_watcher
end
