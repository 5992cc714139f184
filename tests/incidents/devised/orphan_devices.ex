# Each request parses its upload through StringIO.open/1 and never closes it.
# The device is a process, which outlives the request with the text.
defmodule Uploads.Parser do
  def header(text) do
    {:ok, device} = StringIO.open(text)
    IO.read(device, :line)
  end
end

defmodule :orphan_devices do
  def start(:default, bytes) do
    :backdrop.times(div(bytes, 6000), &request/1)
    :backdrop.drip(100, fn _ -> :backdrop.times(2, &request/1) end)
    %{expect: %{module: StringIO}}
  end

  defp request(_), do: :backdrop.await(fn -> Uploads.Parser.header("sku,price\n" <> :backdrop.text(3000)) end)
end
