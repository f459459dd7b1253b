/* Preloaded into nginx, it gives the probe an answer that it cannot expect. */

int
ngx_http_lua_ffi_is_subrequest(void *request);

int
ngx_http_lua_ffi_is_subrequest(void *request)
{
	(void)request;
	return 0;
}
