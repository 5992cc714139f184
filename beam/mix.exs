defmodule Beamheap.MixProject do
  use Mix.Project

  # rebar3 reads the same file, so the two builds cannot disagree.
  {:ok, [{:application, :beamheap, keys}]} =
    :file.consult(Path.join(__DIR__, "src/beamheap.app.src"))

  @keys keys

  def project do
    [
      app: :beamheap,
      version: to_string(@keys[:vsn]),
      description: to_string(@keys[:description]),
      elixir: "~> 1.14",
      deps: []
    ]
  end

  def application, do: [registered: @keys[:registered]]
end
