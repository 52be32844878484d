"""The subcommands of `hadoop`, `hdfs`, `mapred` and `yarn`, as Hadoop's own scripts have them."""

# The class that each runs, within `org.apache.hadoop`.
EVERYWHERE = {"classpath": "util.Classpath", "version": "util.VersionInfo"}
_HDFS_AND_HADOOP = {
    "balancer": "hdfs.server.balancer.Balancer",
    "dfs": "fs.FsShell",
    "dfsadmin": "hdfs.tools.DFSAdmin",
    "fs": "fs.FsShell",
    "fsck": "hdfs.tools.DFSck",
    "getconf": "hdfs.tools.GetConf",
    "oev": "hdfs.tools.offlineEditsViewer.OfflineEditsViewer",
    "oiv": "hdfs.tools.offlineImageViewer.OfflineImageViewerPB",
}
_MAPRED_AND_HADOOP = {
    "distcp": "tools.DistCp",
    "job": "mapred.JobClient",
    "pipes": "mapred.pipes.Submitter",
    "queue": "mapred.JobQueueClient",
}
APPLICATION_CLI = "yarn.client.cli.ApplicationCLI"  # It takes its subcommand as an argument.
CLASSES = {
    "hadoop": {
        **_HDFS_AND_HADOOP,
        **_MAPRED_AND_HADOOP,
        "checknative": "util.NativeLibraryChecker",
        "conftest": "util.ConfTest",
        "credential": "security.alias.CredentialShell",
        "daemonlog": "log.LogLevel",
        "jar": "util.RunJar",
        "kerbname": "security.HadoopKerberosName",
        "key": "crypto.key.KeyShell",
    },
    "hdfs": {
        **_HDFS_AND_HADOOP,
        "cacheadmin": "hdfs.tools.CacheAdmin",
        "crypto": "hdfs.tools.CryptoAdmin",
        "debug": "hdfs.tools.DebugAdmin",
        "diskbalancer": "hdfs.tools.DiskBalancerCLI",
        "ec": "hdfs.tools.ECAdmin",
        "groups": "hdfs.tools.GetGroups",
        "haadmin": "hdfs.tools.DFSHAAdmin",
        "lsSnapshot": "hdfs.tools.snapshot.LsSnapshot",
        "lsSnapshottableDir": "hdfs.tools.snapshot.LsSnapshottableDir",
        "mover": "hdfs.server.mover.Mover",
        "oiv_legacy": "hdfs.tools.offlineImageViewer.OfflineImageViewer",
        "snapshotDiff": "hdfs.tools.snapshot.SnapshotDiff",
        "storagepolicies": "hdfs.tools.StoragePolicyAdmin",
    },
    "mapred": {**_MAPRED_AND_HADOOP, "sampler": "mapred.lib.InputSampler"},
    "yarn": {
        **dict.fromkeys(["app", "application", "applicationattempt", "container"], APPLICATION_CLI),
        "cluster": "yarn.client.cli.ClusterCLI",
        "daemonlog": "log.LogLevel",
        "jar": "util.RunJar",
        "logs": "yarn.client.cli.LogsCLI",
        "node": "yarn.client.cli.NodeCLI",
        "nodeattributes": "yarn.client.cli.NodeAttributesCLI",
        "queue": "yarn.client.cli.QueueCLI",
        "rmadmin": "yarn.client.cli.RMAdminCLI",
        "top": "yarn.client.cli.TopCLI",
    },
}
_WHY_NOT = {
    "Maven serves no jar that has it": "archive archive-logs distch gridmix rumenfolder rumentrace",
    "the sandbox has no Kerberos": "dtutil fetchdt kdiag",
    "it is for a cluster's administrator, or is a server that the sandbox does not run": (
        "dfsrouter dfsrouteradmin frameworkuploader fs2cs fsImageValidation hsadmin jmxget jnipath "
        "journalnode kms minicluster nfs3 portmap proxyserver registrydns router routeradmin "
        "schedulerconf scmadmin sharedcachemanager sps timelinereader timelineserver zkfc"
    ),
}


def why_unknown(tool: str, name: str) -> str:
    """Return the message for a subcommand that has no class here."""
    for cause, lacking in _WHY_NOT.items():
        if name in lacking.split():
            return f"`{tool} {name}` is not available here: {cause}"
    if other := next((each for each in CLASSES if name in CLASSES[each]), None):
        return f"`{tool}` has no command {name}: run `{other} {name}`"
    names = [*CLASSES[tool], *EVERYWHERE, "envvars", *(["streaming"] if tool == "mapred" else [])]
    usage = f"usage: {tool} {'|'.join(sorted(names))}|CLASSNAME [ARGUMENTS]"
    return f"`{tool}` has no command {name}\n{usage}" if name and name[0] != "-" else usage
