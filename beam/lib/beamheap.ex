defmodule Beamheap do
  @moduledoc """
  Asks beamheap about this node, from IEx or from code.

      Beamheap.why()
      {:ok, %{holders: holders}} = Beamheap.proc(MyApp.Cache)

  Each function runs the `beamheap` executable, which reads the node from outside. None of them
  raises: a failure is `{:error, {reason, message}}`.

  An option is a flag of the command with `_` for `-`, so `max_pause: "10ms", show_data: true` is
  `--max-pause 10ms --show-data`. There is also `:timeout`, in milliseconds, which is five minutes
  unless it or `:over` is given.
  """

  @typedoc "The command's JSON, with atoms for keys, pids for pids and `nil` for what is unknown."
  @type answer :: %{atom => term}
  @type error :: :beamheap.error()
  @type process :: :beamheap.process()

  @doc """
  Prints where the memory of this node is, and what is wrong. A failure is printed too.

  With `json: true` it prints nothing and returns the verdict. With `check: true`, a problem is an
  error.
  """
  @spec why(keyword) :: :ok | {:ok, answer} | error
  def why(options \\ []), do: options |> in_elixir() |> :beamheap.why() |> convert()

  @doc "Returns what one process holds: its sizes, `:stack`, `:holders`, `:shapes` and `:mailbox`."
  @spec proc(process, keyword) :: {:ok, answer} | error
  def proc(process, options \\ []), do: process |> :beamheap.proc(in_elixir(options)) |> convert()

  @doc """
  Returns, in `:matches`, who holds an integer, an atom or a pid. For a string it returns who holds
  a binary or a charlist that contains that text.
  """
  @spec find(integer | atom | pid | String.t(), keyword) :: {:ok, answer} | error
  def find(what, options \\ []), do: what |> :beamheap.find(in_elixir(options)) |> convert()

  @doc """
  Saves the node, or with `process: process` one process, in a file that only this user can read.
  The file holds the node's data unless `redact: true` is given.
  """
  @spec snap(Path.t(), keyword) :: {:ok, answer} | error
  def snap(file, options \\ []), do: file |> :beamheap.snap(options) |> convert()

  @doc "Writes a page about the node, to explore in a browser."
  @spec report(Path.t(), keyword) :: {:ok, answer} | error
  def report(file, options \\ []), do: file |> :beamheap.report(options) |> convert()

  @doc """
  Runs any command with the right to read this node, and prints what it says. It takes the words
  after `beamheap` in the line "Next:" of a finding, such as `~w(bins 4121)`.
  """
  @spec run([String.t()]) :: :ok | error
  defdelegate run(words), to: :beamheap

  # Of two flags with one name the executable takes the last, so the caller's wins.
  @spec in_elixir(term) :: term
  defp in_elixir(options) when is_list(options), do: [{:syntax, :elixir} | options]
  defp in_elixir(options), do: options

  @spec convert(term) :: term
  defp convert({:ok, answer}), do: {:ok, convert(answer)}
  defp convert(%{} = object), do: :maps.map(fn _key, value -> convert(value) end, object)
  defp convert(list) when is_list(list), do: :lists.map(&convert/1, list)
  defp convert(:null), do: nil
  defp convert(other), do: other
end
