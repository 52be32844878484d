#!/bin/bash
# What we rely on in Apache's `hadoop`, `hdfs` and `yarn` scripts, which Maven does not serve.
root=$(dirname "$(dirname "$(realpath "$0")")")
: "${HADOOP_CONF_DIR:=$root/conf}"
. "$HADOOP_CONF_DIR/hadoop-env.sh"
CLASSPATH="$HADOOP_CONF_DIR:$root/first/*:$root/web:$root/lib/*${HADOOP_CLASSPATH:+:$HADOOP_CLASSPATH}"
export CLASSPATH
name=$1; shift
case $name in
    fs) class=fs.FsShell;;
    jar) class=util.RunJar;;
    classpath) class=util.Classpath; [ $# -gt 0 ] || exec echo "$CLASSPATH";;
    dfsadmin) class=hdfs.tools.DFSAdmin;;
    haadmin) class=hdfs.tools.DFSHAAdmin;;
    rmadmin) class=yarn.client.cli.RMAdminCLI;;
    logs) class=yarn.client.cli.LogsCLI;;
    application) class=yarn.client.cli.ApplicationCLI; set -- application "$@";;
    *) class=$name;;
esac
exec "$JAVA_HOME/bin/java" $HADOOP_OPTS $HADOOP_CLIENT_OPTS "org.apache.hadoop.$class" "$@"
