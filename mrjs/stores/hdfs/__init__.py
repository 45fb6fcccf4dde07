"""Files on HDFS, reached through Hadoop's own shell."""
