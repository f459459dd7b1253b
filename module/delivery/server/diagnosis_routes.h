/* The routes under /profile/diagnosis. */
#pragma once

#include "delivery/http/request.h"

request_step diagnosis_answer, diagnosis_answer_download;
