// The head of an ErtsSchedulerData, which has kept its layout from OTP 24 to 29.
#pragma once

// In words.
enum {
	BH_SCHEDULER_REGISTERS,
	BH_SCHEDULER_PROCESS = 21, // that it is running
	BH_SCHEDULER_TYPE,
	BH_SCHEDULER_NUMBER,
	BH_SCHEDULER_DIRTY_NUMBER,
	BH_SCHEDULER_SHADOW_PROCESS = 27,
	BH_SCHEDULER_HEAD_WORDS
};

enum bh_scheduler_type {
	BH_TYPE_NORMAL,
	BH_TYPE_DIRTY_CPU,
	BH_TYPE_DIRTY_IO
};
