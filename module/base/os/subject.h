/* The pid whose memory is measured: 0 for this process. Any thread. */
#pragma once

#define subject measured
