"""The jobs in PySpark: three as RDDs, the rest as DataFrames. Arguments: JOB CORES INPUT OUTPUT."""

import operator
import sys
from typing import Any

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as f

SPACE = r"[\s\p{Z}\x1c-\x1f\x85]+"
REPORTERS = ["2166849356", "4049345110", "5893715037", "9457920329"]


def books(spark: SparkSession, path: str) -> DataFrame:
    fields = f.split("value", "\t", 2)
    return spark.read.text(path).select(fields[0].alias("key"), fields[1].alias("text"))


def index(spark: SparkSession, path: str) -> DataFrame:
    key = f.split("key", ":")
    place = f.shiftleft(key[0].cast("long"), 32) + key[1].cast("long")
    tokens = f.split(f.replace(f.lower("text"), f.lit("’"), f.lit("'")), f"{SPACE}|--|—")
    word = f.regexp_replace("token", r"^[^\p{L}\p{N}\p{M}]+|[^\p{L}\p{N}\p{M}]+$", "")
    printed = f.transform(
        f.sort_array(f.collect_set("place")),
        lambda at: f.concat_ws(":", f.shiftright(at, 32), at.bitwiseAND(0xFFFFFFFF)),
    )
    return (
        books(spark, path)
        .select(place.alias("place"), f.explode(tokens).alias("token"))
        .select("place", word.alias("word"))
        .where("word != ''")
        .groupBy("word")
        .agg(f.array_join(printed, ", ").alias("places"))
        .sortWithinPartitions("word")
    )


def wordcount(spark: SparkSession, path: str) -> DataFrame:
    tokens = books(spark, path).select(f.explode(f.split("text", SPACE)).alias("token"))
    return tokens.where("token != ''").groupBy("token").count().sortWithinPartitions("token")


def hostcount(spark: SparkSession, path: str) -> DataFrame:
    fields = f.split("value", " ")
    sender = f.when(fields[3].startswith(">"), fields[2]).otherwise(fields[4])
    sends = spark.read.text(path).where(f.col("value").startswith("ADU:"))
    return sends.groupBy(f.substring_index(sender, ".", 4).alias("host")).count()


def covid_spikes(spark: SparkSession, path: str) -> DataFrame:
    cases = (
        spark.read.csv(path, header=True, multiLine=True, escape='"')
        .select(
            f.replace(f.col("`location.name`"), f.lit(" "), f.lit("")).alias("region"),
            f.unix_date(f.to_date("`events.confirmed.date`")).alias("day"),
        )
        .dropna()
        .groupBy("region", "day")
        .count()
        .cache()
    )
    span = cases.groupBy("region").agg(f.sequence(f.min("day"), f.max("day")).alias("days"))
    days = span.select("region", f.explode("days").alias("day"))
    in_order = Window.partitionBy("region").orderBy("day")
    week, before = (f.sum("count").over(in_order.rowsBetween(end - 6, end)) for end in (0, -7))
    ratios = days.join(cases, ["region", "day"], "left").withColumn("ratio", week / before)
    best = f.min(f.struct((-f.col("ratio")).alias("negated"), "day")).alias("best")
    spikes = ratios.where("ratio > 1").groupBy("region").agg(best)
    day, ratio = f.date_from_unix_date("best.day"), -f.col("best.negated")
    return spikes.select(f.concat_ws(" ", "region", day, ratio).alias("line"))


def donotcall(spark: SparkSession, path: str) -> DataFrame:
    schema = "time string, company string, caller string, recipient string, seconds int"
    calls = spark.read.csv(path, schema, sep=";")
    guilty = calls.where(f.col("recipient").isin(REPORTERS)).groupBy("company").count().collect()
    spam = calls.where(f.col("company").isin([row[0] for row in guilty])).cache()
    numbers = spam.groupBy("company").agg(f.count_distinct("caller")).collect()
    lines = [f"{name}\t{count}" for name, count in [*guilty, *numbers]]
    for column in (f.col("recipient"), f.col("caller"), f.substring("time", 12, 2)):
        counts = spam.groupBy(column.alias("item")).count()
        for item, count in counts.orderBy(f.desc("count"), "item").take(3):
            hour = f"{int(item) % 12 or 12} {'a.m.' if int(item) < 12 else 'p.m.'}"
            name = hour if len(item) == 2 else f"({item[:3]}) {item[3:6]}-{item[6:]}"
            lines.append(f"{name}\t{count}")
    return spark.range(1, numPartitions=1).select(f.explode(f.lit(lines)))


def rows(spark: SparkSession, path: str, header: str) -> Any:
    return spark.sparkContext.textFile(path, 2).filter(lambda line: not line.startswith(header))


def join(spark: SparkSession, path: str) -> Any:
    """It adds up before it joins, which spares it the shuffle that ours makes."""
    titles = rows(spark, f"{path}/movies", "movieId").map(lambda line: tuple(line.split(",")))
    fields = rows(spark, f"{path}/ratings", "userId").map(lambda line: line.split(","))
    ratings = fields.map(lambda row: (row[1], (float(row[2]), 1)))
    sums = ratings.reduceByKey(lambda a, b: (a[0] + b[0], a[1] + b[1]), 2)
    return titles.join(sums, 2).values().map(lambda x: f"{x[0]}\t{x[1][0] / x[1][1]:.6f}")


def pagerank(spark: SparkSession, path: str) -> Any:
    edges = rows(spark, path, "page").map(lambda line: tuple(line.split(",")))
    links = edges.groupByKey(2).mapValues(list).cache()
    ranks = links.mapValues(lambda _: 1.0)
    for _ in range(20):
        joined = links.join(ranks, 2).values()
        shares = joined.flatMap(lambda x: ((target, x[1] / len(x[0])) for target in x[0]))
        ranks = shares.reduceByKey(operator.add, 2).mapValues(lambda given: 0.15 + 0.85 * given)
    return ranks.map(lambda pair: f"{pair[0]}\t{pair[1]:.6f}")


def sales_table(spark: SparkSession, path: str) -> DataFrame:
    sold = spark.read.parquet(path).rdd.filter(lambda row: row.units > 0)
    totals = sold.map(lambda r: (r.id, r.product, r.units * r.price, r.shop, r.shop % 20))
    return totals.toDF("id long, product string, total double, shop long, region long")


def main(job: str, cores: str, source: str, target: str) -> None:
    settings = {
        "spark.sql.shuffle.partitions": cores,
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
    }
    spark = SparkSession.builder.master(f"local[{cores}]").config(map=dict(settings)).getOrCreate()
    result = globals()[job.replace("-", "_")](spark, source)
    if job == "sales_table":
        result.write.partitionBy("region").parquet(target)
        return
    if not isinstance(result, DataFrame):
        result.saveAsTextFile(target)
        return
    result.select(f.concat_ws("\t", *(result[n] for n in range(len(result.columns))))).write.text(
        target
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
