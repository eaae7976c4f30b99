/* A server on PHP's embed SAPI that gives each request a thread, as FrankenPHP and Apache do.
 *
 * Each line of input names a script. When its request has ended, the name is printed. */

#include <pthread.h>
#include <sapi/embed/php_embed.h>

static void *serve(void *script) {
    ts_resource(0);
    php_request_startup();
    zend_file_handle file;
    zend_stream_init_filename(&file, script);
    php_execute_script(&file);
    zend_destroy_file_handle(&file);
    php_request_shutdown(NULL);
    ts_free_thread();
    dprintf(STDOUT_FILENO, "%s\n", (char *)script);
    free(script);
    return NULL;
}

static size_t write_output(const char *text, size_t length) {
    return fwrite(text, 1, length, stderr);
}

int main(int count, char **arguments) {
    if (count != 2) {
        return 2;
    }
    php_embed_module.php_ini_path_override = arguments[1];
    php_embed_module.ub_write = write_output;
    /* OPcache starts only in the servers that it knows. */
    php_embed_module.name = "frankenphp";
    php_embed_init(0, NULL);

    char line[4096];
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        pthread_t thread;
        pthread_create(&thread, NULL, serve, strdup(line));
        pthread_detach(thread);
    }
    exit(0);
}
