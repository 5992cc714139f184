#include "model/description.h"

const struct bh_input_name bh_input_names[BH_INPUT_KINDS] = {
	[BH_LIVE] = {"live", NULL},
	[BH_SNAPSHOT] = {"snapshot", "snapshot"},
	[BH_CORE] = {"core", "core"},
	[BH_DUMP] = {"dump", "crash dump"},
	[BH_PASTE] = {"paste", "pasted instrument output"},
	[BH_RECORDING] = {"recording", "recording"},
};
