defmodule Mix.Tasks.Beamheap do
  @shortdoc "Says what is in the memory of a node"

  @moduledoc """
  Runs the `beamheap` executable that the package finds, and exits with its status.

      mix beamheap                     # which VMs run on this machine?
      mix beamheap why myapp           # a running node, by its name or OS pid
      mix beamheap why erl_crash.dump
      mix beamheap why self --check    # start this project, and read it
      mix beamheap help

  The source `self` stands for the VM that runs the task, once the project's applications have
  started. The commands have no terminal, so run the executable itself for the live view of `top`
  and the prompt of `sql`.
  """

  use Mix.Task

  @impl Mix.Task
  @spec run([String.t()]) :: :ok
  def run(arguments) do
    {role, arguments} = resolve(arguments)

    case :beamheap_command.stream(
           %{arguments: arguments, role: role, timeout: :infinity},
           &relay/2,
           %{}
         ) do
      {:ok, 0, _} -> :ok
      {:ok, status, _} -> exit({:shutdown, status})
      {:error, {_reason, message}} -> Mix.raise(message)
    end
  end

  # A later `self` may be a name that is looked for.
  @spec resolve([String.t()]) :: {:beamheap_command.role(), [String.t()]}
  defp resolve(["self" | rest]), do: resolve(["why", "self" | rest])
  defp resolve(["diff", old, "self" | rest]), do: {:reader, ["diff", old, start() | rest]}
  defp resolve([command, "self" | rest]), do: {:reader, [command, start() | rest]}
  defp resolve(arguments), do: {:other, arguments}

  @spec start() :: String.t()
  defp start do
    Mix.Task.run("app.start")
    List.to_string(:os.getpid())
  end

  # A piece may end in the middle of a character, whose start then waits for the next piece.
  @spec relay({:output | :errors, binary}, map) :: map
  defp relay({stream, bytes}, unfinished) do
    device = if stream == :output, do: :standard_io, else: :standard_error

    case :unicode.characters_to_binary([:maps.get(stream, unfinished, ""), bytes]) do
      {:error, _, _} ->
        Mix.raise("This task prints only text. Give -o the name of a file.")

      {:incomplete, text, rest} ->
        :io.put_chars(device, text)
        :maps.put(stream, rest, unfinished)

      text ->
        :io.put_chars(device, text)
        :maps.remove(stream, unfinished)
    end
  end
end
