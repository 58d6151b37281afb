/* Posting notices for a resident kernel. On the actor. */
#include "kernels/cuda/board.cuh"

#include <cstring>

static void put_label(stream *stream, uint64_t words)
{
    const Label label{++stream->issued, words};

    __atomic_store_n(&stream->board->slots[label.number % BOARD_SLOTS].label,
                     cuda::std::bit_cast<uint64_t>(label), __ATOMIC_SEQ_CST);
}

void board_close(stream *stream)
{
    if (!stream->board->kernel)
        return;
    put_label(stream, 0);
    stream->board->kernel = nullptr;
}

bool board_has_room(const stream *stream)
{
    return stream->board &&
           stream->issued + 3 <= __atomic_load_n(&stream->pinned->reached, __ATOMIC_ACQUIRE) + BOARD_SLOTS;
}

bool board_post(stream *stream, const void *kernel, NoticeHead *notice, size_t size, Visit *visit)
{
    Board *board = stream->board;

    if (board->kernel != kernel)
        board_close(stream);
    notice->fence = stream->issued + 1;
    notice->tickets.first = board->tickets;
    board->tickets += notice->tickets.count;
    memcpy(board->slots[notice->fence % BOARD_SLOTS].words, notice, size);
    put_label(stream, (size + sizeof(uint4) - 1) / sizeof(uint4));
    stream->is_fenced = true;
    if (board->kernel && __atomic_load_n(&board->leaving, __ATOMIC_SEQ_CST) != board->visits)
        return true;
    board->kernel = kernel;
    *visit = {board, stream->desk, &stream->pinned->reached, ++board->visits, stream->issued};
    return false;
}
